// The native loops: fitting and evaluating, at once or in slices.
#include "train/job.hpp"

#include "arguments.hpp"
#include "carry.hpp"
#include "formats/event_log.hpp"
#include "guard.hpp"
#include "handles.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

FitOptions read_fit_options(const hr_fit_options* options) {
  const hr_fit_options given = read_options(options, {});
  FitOptions read{.min_delta = given.min_delta};
  read.metrics = read_optional_names(given.metrics, given.metric_count, "metrics");
  if (given.validation != nullptr) read.validation = unwrap(given.validation);
  if (given.monitor != nullptr) read.monitor = given.monitor;
  if (given.mode != nullptr) read.mode = mode_named(given.mode);
  if (given.patience != 0) read.patience = given.patience;
  if (given.keep_best != nullptr) read.keep_best = *given.keep_best != 0;
  if (given.checkpoint != nullptr) read.checkpoint = given.checkpoint;
  if (given.checkpoint_every != 0) read.checkpoint_every = given.checkpoint_every;
  if (given.checkpoint_every_steps != 0) read.checkpoint_every_steps = given.checkpoint_every_steps;
  return read;
}

LogOptions read_log_options(const char* log_dir, const hr_log_options* options) {
  const hr_log_options given = read_options(options, {});
  LogOptions read{.folder = std::string(text(log_dir, "log_dir"))};
  read.metrics = read_optional_names(given.metrics, given.metric_count, "metrics");
  if (given.log_every != 0) read.every = given.log_every;
  return read;
}

std::shared_ptr<Job> evaluation(hr_trainer* trainer, hr_feeder* feeder, const char* const* outputs,
                                int64_t output_count) {
  return Job::evaluate(unwrap(trainer), unwrap(feeder),
                       read_names(outputs, output_count, "outputs"));
}

std::shared_ptr<Job> evaluation(const hr_model* model, hr_feeder* feeder,
                                const char* const* outputs, int64_t output_count,
                                const hr_evaluation_options* options) {
  const hr_evaluation_options given = read_options(options, {});
  EvaluationOptions read{.carry = read_carry(given.carry, given.carry_count)};
  if (given.group != nullptr) read.group = unwrap(given.group);
  return Job::evaluate(unwrap(model), unwrap(feeder), read_names(outputs, output_count, "outputs"),
                       read);
}

std::shared_ptr<Job> fitting(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                             const hr_fit_options* options) {
  return Job::fit(unwrap(trainer), unwrap(feeder), epochs, read_fit_options(options));
}

}  // namespace

hr_status hr_trainer_fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs, double* losses) {
  return hr_trainer_fit_with_options(trainer, feeder, epochs, nullptr, losses, nullptr);
}

hr_status hr_trainer_fit_with_options(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                                      const hr_fit_options* options, double* losses,
                                      int64_t* epochs_run) {
  return guard([&] {
    const std::vector<double> means = fitting(trainer, feeder, epochs, options)->complete();
    if (losses != nullptr) std::ranges::copy(means, losses);
    if (epochs_run != nullptr) *epochs_run = std::ssize(means);
  });
}

hr_status hr_trainer_evaluate(hr_trainer* trainer, hr_feeder* feeder, const char* const* outputs,
                              int64_t output_count, double* means) {
  return guard([&] {
    const std::span<double> out = items(means, output_count, "means");
    std::ranges::copy(evaluation(trainer, feeder, outputs, output_count)->complete(), out.begin());
  });
}

hr_status hr_model_evaluate(const hr_model* model, hr_feeder* feeder, const char* const* outputs,
                            int64_t output_count, const hr_evaluation_options* options,
                            double* means) {
  return guard([&] {
    const std::span<double> out = items(means, output_count, "means");
    std::ranges::copy(evaluation(model, feeder, outputs, output_count, options)->complete(),
                      out.begin());
  });
}

hr_status hr_trainer_begin_fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                               hr_job** out) {
  return hr_trainer_begin_fit_with_options(trainer, feeder, epochs, nullptr, out);
}

hr_status hr_trainer_begin_fit_with_options(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                                            const hr_fit_options* options, hr_job** out) {
  return guard([&] { create(out, [&] { return fitting(trainer, feeder, epochs, options); }); });
}

hr_status hr_trainer_begin_evaluate(hr_trainer* trainer, hr_feeder* feeder,
                                    const char* const* outputs, int64_t output_count,
                                    hr_job** out) {
  return guard(
      [&] { create(out, [&] { return evaluation(trainer, feeder, outputs, output_count); }); });
}

hr_status hr_model_begin_evaluate(const hr_model* model, hr_feeder* feeder,
                                  const char* const* outputs, int64_t output_count,
                                  const hr_evaluation_options* options, hr_job** out) {
  return guard([&] {
    create(out, [&] { return evaluation(model, feeder, outputs, output_count, options); });
  });
}

hr_status hr_job_set_log(hr_job* job, const char* log_dir, const hr_log_options* options) {
  return guard([&] { unwrap(job)->set_log(read_log_options(log_dir, options)); });
}

hr_status hr_log_scalar(const char* log_dir, const char* tag, double value, int64_t step) {
  return guard([&] {
    const Scalar scalar{std::string(text(tag, "tag")), value};
    log_scalars(text(log_dir, "log_dir"), step, {&scalar, 1});
  });
}

hr_status hr_job_advance(hr_job* job, hr_progress* out) {
  return guard([&] {
    shared_size(out, "out");
    const Progress progress = unwrap(job)->advance();
    write_struct(out, {.epoch = progress.epoch,
                       .batch = progress.batch,
                       .batch_count = progress.batch_count,
                       .samples = progress.samples,
                       .seconds = progress.seconds,
                       .loss = progress.loss,
                       .epoch_finished = progress.epoch_finished ? 1 : 0,
                       .finished = progress.finished ? 1 : 0});
  });
}

hr_status hr_job_result_count(const hr_job* job, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(unwrap(job)->results()); });
}

hr_status hr_job_results(const hr_job* job, double* results, int64_t count) {
  return guard([&] {
    const std::vector<double> means = unwrap(job)->results();
    if (count != std::ssize(means))
      fail(Code::value, "count is ", count, ", but the job has ", means.size(), " results");
    std::ranges::copy(means, items(results, count, "results").begin());
  });
}

void hr_job_release(hr_job* job) { delete job; }
