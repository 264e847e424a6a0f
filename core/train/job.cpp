#include "train/job.hpp"

#include <optional>
#include <utility>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"

namespace hr {
namespace {

constexpr int64_t kSliceMs = 100;

}  // namespace

Job::Job(Subject subject, std::shared_ptr<Feeder> feeder, bool finished)
    : subject_(std::move(subject)), feeder_(std::move(feeder)), progress_{.finished = finished} {}

void Job::set_log(LogOptions options) {
  if (!subject_.trainer) fail(Code::value, "only a trainer's job has steps to log along");
  if (options.folder.empty()) fail(Code::value, "log_dir must not be empty");
  if (options.every < 1) fail(Code::value, "log_every must be positive, not ", options.every);
  const std::lock_guard lock(mutex_);
  if (failed_ || !outputs_.empty())
    fail(Code::state, "the job has begun, so it is too late to log");
  log_ = std::move(options);
}

Progress Job::advance() { return advance(deadline_after(kSliceMs)); }

Progress Job::advance(Deadline deadline) {
  const std::lock_guard lock(mutex_);
  if (progress_.finished) return progress_;
  check_cancelled();
  std::optional<Uncancellable> whole_steps;
  if (trains()) whole_steps.emplace();
  if (std::exchange(failed_, true)) fail(Code::state, "the job has failed, and cannot go on");
  reserves_trainer_ = subject_.trainer != nullptr;
  if (reserves_trainer_) trainer().reserve_for_this_thread();
  if (outputs_.empty()) {
    outputs_ = start();
    progress_.finished = finish_after(0);
  }
  if (!progress_.finished) run_slice(deadline);
  if (!means_) end_reservation();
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

void Job::run_slice(Deadline deadline) {
  if (!means_) group().attempt([this] { open_epoch(); });
  progress_.epoch_finished = work_until(deadline);
  if (!progress_.epoch_finished) {
    progress_.loss = means_of(group().attempt([this] { return means_->read(); })).front();
    return;
  }
  const std::vector<double> results = end_epoch(*means_);
  results_.insert(results_.end(), results.begin(), results.end());
  means_.reset();
  progress_.loss = results.front();
  progress_.finished = finish_after(progress_.epoch + 1);
}

void Job::open_epoch() {
  means_ = std::make_unique<EpochMeans>(model(), outputs_);
  ticket_ = begin_pass();
  phase_ = Phase::batches;
  if (progress_.epoch_finished) ++progress_.epoch;
  progress_.batch = 0;
  progress_.batch_count = feeder_->batch_count();
  begin_epoch(*means_);
}

void Job::end_reservation() {
  if (std::exchange(reserves_trainer_, false)) trainer().end_reservation();
}

bool Job::work_until(Deadline deadline) {
  while (phase_ == Phase::batches) {
    Batch batch;
    auto position = feeder_->hold_position();
    const auto outcome = group().attempt([&] { return feeder_->next(ticket_, deadline, batch); });
    if (outcome == Feeder::Outcome::timeout) return false;
    if (outcome == Feeder::Outcome::end) {
      phase_ = Phase::helping;
      run_out();
      break;
    }
    restart_interrupt_period();
    take(batch, *means_);
    position.unlock();
    after_batch();
    ++progress_.batch;
    progress_.samples += batch.rows;
    if (Clock::now() >= deadline) return false;
  }
  while (phase_ == Phase::helping && help_other_ranks(*means_)) {
    if (Clock::now() >= deadline) return false;
  }
  phase_ = Phase::wrapping_up;
  return wrap_up(deadline);
}

}  // namespace hr
