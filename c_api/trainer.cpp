#include "train/trainer.hpp"

#include "arguments.hpp"
#include "carry.hpp"
#include "formats/event_log.hpp"
#include "guard.hpp"
#include "handles.hpp"
#include "train/job.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

static_assert(static_cast<hr_optimizer_kind>(OptimizerKind::adamw) == HR_ADAMW);

OptimizerSettings read_optimizer(const hr_optimizer* optimizer) {
  const hr_optimizer given = read_struct(optimizer, "optimizer");
  return {.kind = static_cast<OptimizerKind>(given.kind),
          .nesterov = given.nesterov != 0,
          .lr = given.lr,
          .weight_decay = given.weight_decay,
          .momentum = given.momentum,
          .beta1 = given.beta1,
          .beta2 = given.beta2,
          .eps = given.eps};
}

TrainerOptions read_trainer_options(const hr_trainer_options* options) {
  const hr_trainer_options given = read_options(options, {});
  TrainerOptions read;
  if (given.loss != nullptr) read.loss = given.loss;
  if (given.parameters != nullptr || given.parameter_count != 0) {
    read.parameters = read_names(given.parameters, given.parameter_count, "parameters");
  }
  if (given.clip_grad_norm != nullptr) read.clip_grad_norm = *given.clip_grad_norm;
  read.carry = read_carry(given.carry, given.carry_count);
  if (given.group != nullptr) read.group = unwrap(given.group);
  return read;
}

LogOptions read_log_options(const char* log_dir, const hr_log_options* options) {
  const hr_log_options given = read_options(options, {});
  LogOptions read{.folder = std::string(text(log_dir, "log_dir"))};
  if (given.metrics != nullptr || given.metric_count != 0) {
    read.metrics = read_names(given.metrics, given.metric_count, "metrics");
  }
  if (given.log_every != 0) read.every = given.log_every;
  return read;
}

std::shared_ptr<Job> evaluation(hr_trainer* trainer, hr_feeder* feeder, const char* const* outputs,
                                int64_t output_count) {
  return Job::evaluate(unwrap(trainer), unwrap(feeder),
                       read_names(outputs, output_count, "outputs"));
}

}  // namespace

void hr_optimizer_init(hr_optimizer* optimizer, uint64_t struct_size, hr_optimizer_kind kind) {
  const OptimizerSettings defaults = default_settings(static_cast<OptimizerKind>(kind));
  init_struct(optimizer, struct_size,
              {.kind = kind,
               .lr = defaults.lr,
               .weight_decay = defaults.weight_decay,
               .beta1 = defaults.beta1,
               .beta2 = defaults.beta2,
               .eps = defaults.eps});
}

hr_status hr_trainer_create(hr_model* model, const hr_optimizer* optimizer,
                            const hr_trainer_options* options, hr_trainer** out) {
  return guard([&] {
    create(out, [&] {
      return std::make_shared<Trainer>(unwrap(model), read_optimizer(optimizer),
                                       read_trainer_options(options));
    });
  });
}

void hr_trainer_release(hr_trainer* trainer) { delete trainer; }

hr_status hr_trainer_get_lr(const hr_trainer* trainer, double* out) {
  return guard([&] { required(out, "out") = unwrap(trainer)->lr(); });
}

hr_status hr_trainer_set_lr(hr_trainer* trainer, double lr) {
  return guard([&] { unwrap(trainer)->set_lr(lr); });
}

hr_status hr_trainer_get_steps(const hr_trainer* trainer, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(trainer)->steps(); });
}

hr_status hr_trainer_set_on_non_finite(hr_trainer* trainer, const char* policy) {
  return guard(
      [&] { unwrap(trainer)->set_on_non_finite(on_non_finite_named(text(policy, "policy"))); });
}

hr_status hr_trainer_get_on_non_finite(const hr_trainer* trainer, const char** out) {
  return guard([&] { required(out, "out") = name_of(unwrap(trainer)->on_non_finite()); });
}

hr_status hr_trainer_get_skipped_steps(const hr_trainer* trainer, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(trainer)->skipped_steps(); });
}

hr_status hr_trainer_save(const hr_trainer* trainer, const char* path, const hr_feeder* feeder) {
  return guard([&] {
    unwrap(trainer)->save(text(path, "path"), feeder != nullptr ? unwrap(feeder).get() : nullptr);
  });
}

hr_status hr_trainer_load(hr_trainer* trainer, const char* path, hr_feeder* feeder) {
  return guard([&] {
    unwrap(trainer)->load(text(path, "path"), feeder != nullptr ? unwrap(feeder).get() : nullptr);
  });
}

hr_status hr_trainer_reset_carry(hr_trainer* trainer) {
  return guard([&] { unwrap(trainer)->reset_carry(); });
}

hr_status hr_trainer_step(hr_trainer* trainer, const hr_tensor_map* batch,
                          const char* const* outputs, int64_t output_count, hr_tensor_map** out) {
  return guard([&] {
    const Names names = read_names(outputs, output_count, "outputs");
    const auto step = [&] { return unwrap(trainer)->step(unwrap(batch), names); };
    if (out == nullptr && names.empty()) {
      step();
    } else {
      create(out, step);
    }
  });
}

hr_status hr_trainer_fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs, double* losses) {
  return guard([&] {
    const std::vector<double> means = Job::fit(unwrap(trainer), unwrap(feeder), epochs)->complete();
    if (losses != nullptr) std::ranges::copy(means, losses);
  });
}

hr_status hr_trainer_evaluate(hr_trainer* trainer, hr_feeder* feeder, const char* const* outputs,
                              int64_t output_count, double* means) {
  return guard([&] {
    const std::span<double> out = items(means, output_count, "means");
    std::ranges::copy(evaluation(trainer, feeder, outputs, output_count)->complete(), out.begin());
  });
}

hr_status hr_trainer_begin_fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                               hr_job** out) {
  return guard(
      [&] { create(out, [&] { return Job::fit(unwrap(trainer), unwrap(feeder), epochs); }); });
}

hr_status hr_trainer_begin_evaluate(hr_trainer* trainer, hr_feeder* feeder,
                                    const char* const* outputs, int64_t output_count,
                                    hr_job** out) {
  return guard(
      [&] { create(out, [&] { return evaluation(trainer, feeder, outputs, output_count); }); });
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

hr_status hr_job_results(const hr_job* job, double* results, int64_t count) {
  return guard([&] {
    const std::vector<double> means = unwrap(job)->results();
    if (count != std::ssize(means))
      fail(Code::value, "count is ", count, ", but the job has ", means.size(), " results");
    std::ranges::copy(means, items(results, count, "results").begin());
  });
}

void hr_job_release(hr_job* job) { delete job; }
