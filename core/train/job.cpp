#include "train/job.hpp"

#include <utility>

#include "base/error.hpp"

namespace hr {
namespace {

constexpr int64_t kSliceMs = 100;

}  // namespace

std::shared_ptr<Job> Job::fit(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder,
                              int64_t epochs) {
  if (epochs < 0) fail(Code::value, "epochs must not be negative, but is ", epochs);
  Names outputs{trainer->loss()};
  Work work = [trainer](const Batch& batch, bool first, EpochMeans& means) {
    if (first) trainer->reset_carry();
    trainer->step(batch, means);
  };
  return std::shared_ptr<Job>(
      new Job(std::move(trainer), std::move(feeder), epochs, std::move(outputs), std::move(work)));
}

std::shared_ptr<Job> Job::evaluate(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder,
                                   Names outputs) {
  if (outputs.empty()) fail(Code::value, "evaluate needs at least one output");
  Carry carry = trainer->carry_for(outputs);
  const auto executable =
      trainer->model().executable({.outputs = carry.appended_to(outputs), .weights = true});
  Work work = [carry, executable](const Batch& batch, bool /*first*/, EpochMeans& means) mutable {
    Call call = carry.prepare(executable, batch.tensors);
    call.run();
    carry.keep(call);
    means.add(call, batch.rows);
    call.finish({}, true);
  };
  return std::shared_ptr<Job>(
      new Job(std::move(trainer), std::move(feeder), 1, std::move(outputs), std::move(work)));
}

Job::Job(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder, int64_t epochs,
         Names outputs, Work work)
    : trainer_(std::move(trainer)),
      feeder_(std::move(feeder)),
      epochs_(epochs),
      outputs_(std::move(outputs)),
      work_(std::move(work)),
      progress_{.finished = epochs == 0} {}

Progress Job::advance() {
  const std::lock_guard lock(mutex_);
  if (progress_.finished) return progress_;
  if (std::exchange(failed_, true)) fail(Code::state, "the job has failed, and cannot go on");
  if (!means_) begin_epoch();
  progress_.epoch_finished = work_until(deadline_after(kSliceMs));
  const std::vector<double> means = means_->read();
  progress_.loss = means.front();
  progress_.seconds = seconds_since(start_);
  if (progress_.epoch_finished) {
    results_.insert(results_.end(), means.begin(), means.end());
    means_.reset();
    progress_.finished = progress_.epoch + 1 == epochs_;
  }
  failed_ = false;
  return progress_;
}

std::vector<double> Job::results() const {
  const std::lock_guard lock(mutex_);
  if (!progress_.finished) fail(Code::state, "the job has not finished");
  return results_;
}

std::vector<double> Job::complete() {
  while (!advance().finished) {
  }
  return results();
}

void Job::begin_epoch() {
  means_ = std::make_unique<EpochMeans>(trainer_->model(), outputs_);
  ticket_ = feeder_->begin_epoch();
  if (progress_.epoch_finished) ++progress_.epoch;
  progress_.batch = 0;
  progress_.batch_count = feeder_->batch_count();
}

bool Job::work_until(Deadline deadline) {
  do {
    Batch batch;
    const Feeder::Outcome outcome = feeder_->next(ticket_, deadline, batch);
    if (outcome != Feeder::Outcome::batch) return outcome == Feeder::Outcome::end;
    work_(batch, progress_.batch == 0, *means_);
    ++progress_.batch;
    progress_.samples += batch.rows;
  } while (Clock::now() < deadline);
  return false;
}

}  // namespace hr
