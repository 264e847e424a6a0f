#include "train/job.hpp"

#include <utility>

#include "base/error.hpp"

namespace hr {
namespace {

constexpr int64_t kSliceMs = 100;

}  // namespace

Job::Job(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder, int64_t epochs)
    : trainer_(std::move(trainer)),
      feeder_(std::move(feeder)),
      epochs_(epochs),
      progress_{.finished = epochs == 0} {}

void Job::set_log(LogOptions options) {
  if (options.folder.empty()) fail(Code::value, "log_dir must not be empty");
  if (options.every < 1) fail(Code::value, "log_every must be positive, not ", options.every);
  const std::lock_guard lock(mutex_);
  if (failed_ || !outputs_.empty())
    fail(Code::state, "the job has begun, so it is too late to log");
  log_ = std::move(options);
}

Progress Job::advance() {
  const std::lock_guard lock(mutex_);
  if (progress_.finished) return progress_;
  if (std::exchange(failed_, true)) fail(Code::state, "the job has failed, and cannot go on");
  trainer_->reserve_for_this_thread();
  reserves_trainer_ = true;
  if (outputs_.empty()) outputs_ = start();
  if (!means_) group().attempt([this] { open_epoch(); });
  progress_.epoch_finished = work_until(deadline_after(kSliceMs));
  if (progress_.epoch_finished) {
    const std::vector<double> results = end_epoch(*means_);
    results_.insert(results_.end(), results.begin(), results.end());
    means_.reset();
    end_reservation();
    progress_.loss = results.front();
    progress_.finished = progress_.epoch + 1 == epochs_;
  } else {
    progress_.loss = means_of(group().attempt([this] { return means_->read(); })).front();
  }
  progress_.seconds = seconds_since(start_);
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

void Job::open_epoch() {
  means_ = std::make_unique<EpochMeans>(trainer_->model(), outputs_);
  ticket_ = begin_pass();
  out_of_batches_ = false;
  if (progress_.epoch_finished) ++progress_.epoch;
  progress_.batch = 0;
  progress_.batch_count = feeder_->batch_count();
  begin_epoch();
}

void Job::end_reservation() {
  if (std::exchange(reserves_trainer_, false)) trainer_->end_reservation();
}

bool Job::work_until(Deadline deadline) {
  while (!out_of_batches_) {
    Batch batch;
    const auto position = feeder_->hold_position();
    const auto outcome = group().attempt([&] { return feeder_->next(ticket_, deadline, batch); });
    if (outcome == Feeder::Outcome::timeout) return false;
    out_of_batches_ = outcome == Feeder::Outcome::end;
    if (out_of_batches_) break;
    take(batch, *means_);
    ++progress_.batch;
    progress_.samples += batch.rows;
    if (Clock::now() >= deadline) return false;
  }
  while (help_other_ranks(*means_)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace hr
