#include "data/batch_queue.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "tensor/trace.hpp"

namespace hr {
namespace {

// Waking the producer costs the consumer a system call, and takes a core from the compute pool.
// For a small batch that is more than making it, so these are made in bursts.
constexpr int64_t kBurstBytes = int64_t{2} << 20;
constexpr int64_t kLongestBurst = 32;

// A consumer that outruns the producer spins this long, which spares them both a system call.
constexpr auto kSpinTime = std::chrono::microseconds(100);

int64_t bytes_of(const Batch& batch) {
  int64_t bytes = 0;
  for (const auto& entry : batch.tensors) bytes += entry.tensor.bytes();
  return bytes;
}

}  // namespace

BatchQueue::BatchQueue(uint64_t seed, int64_t prefetch, bool may_burst)
    : prefetch_(prefetch),
      may_burst_(may_burst),
      upcoming_{.epoch = {.seed = seed}},
      depth_(prefetch),
      refill_level_(prefetch - 1) {}

int64_t BatchQueue::begin_pass() {
  Lock lock = lock_open();
  const int64_t following = checked_add(upcoming_.epoch.number, 1);
  pass_.start = delivered_ = upcoming_;
  upcoming_ = {.epoch = {upcoming_.epoch.seed, following}};
  upcoming_chosen_ = false;
  before_extra_pass_.reset();
  return abandon_pass(lock, Phase::producing);
}

int64_t BatchQueue::begin_extra_pass() {
  Lock lock = lock_open();
  const Position position = reached();
  before_extra_pass_ = position;
  pass_.start = {position.epoch};
  return abandon_pass(lock, Phase::producing);
}

Feeder::Outcome BatchQueue::pop(int64_t ticket, Deadline deadline, Batch& out) {
  Lock lock(mutex_);
  check_ticket(ticket);
  while (ready_.empty()) {
    if (phase_ != Phase::producing) return end_pass();
    if (!wait_for_news(lock, deadline)) return Feeder::Outcome::timeout;
    check_ticket(ticket);
  }
  Batch batch = std::move(ready_.front());
  ready_.pop_front();
  ++delivered_.batches;
  ++stats_.batches;
  stats_.rows += batch.rows;
  stats_.bytes += bytes_of(batch);
  const bool refill = producer_rests_ && std::ssize(ready_) <= refill_level_;
  if (refill) producer_rests_ = false;
  lock.unlock();
  if (refill) producer_.notify_one();
  out = std::move(batch);
  return Feeder::Outcome::batch;
}

Feeder::Outcome BatchQueue::end_pass() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (phase_ == Phase::produced) phase_ = Phase::ended;
  return Feeder::Outcome::end;
}

bool BatchQueue::wait_for_news(Lock& lock, Deadline deadline) {
  const Span span("wait", "wait for a batch");
  const Clock::time_point start = Clock::now();
  const uint64_t seen = news_;
  const auto has_news = [&] { return news_ != seen; };
  lock.unlock();
  const Deadline spin_until = std::min(deadline, start + kSpinTime);
  while (!has_news() && Clock::now() < spin_until) std::this_thread::yield();
  lock.lock();
  if (deadline == kNoDeadline) {
    consumers_.wait(lock, has_news);
  } else if (deadline > spin_until) {
    consumers_.wait_until(lock, deadline, has_news);
  }
  stats_.wait_seconds += seconds_since(start);
  return has_news();
}

BatchQueue::Position BatchQueue::position() const {
  const Lock lock(mutex_);
  return reached();
}

BatchQueue::Position BatchQueue::reached() const {
  if (upcoming_chosen_ || phase_ == Phase::idle) return upcoming_;
  return before_extra_pass_.value_or(phase_ == Phase::ended ? upcoming_ : delivered_);
}

void BatchQueue::set_epoch(int64_t epoch) {
  const Lock lock = lock_open();
  // A loop that sets each epoch must not undo the restoring of that same epoch.
  if (epoch != upcoming_.epoch.number) upcoming_ = {.epoch = {upcoming_.epoch.seed, epoch}};
  upcoming_chosen_ = true;
}

void BatchQueue::restore(const Position& position) {
  Lock lock = lock_open();
  upcoming_ = position;
  abandon_pass(lock, Phase::idle);
}

Feeder::Stats BatchQueue::stats() const {
  const Lock lock(mutex_);
  return stats_;
}

void BatchQueue::close() {
  Lock lock(mutex_);
  closed_ = true;
  abandon_pass(lock, phase_);
}

std::optional<BatchQueue::Pass> BatchQueue::wait_for_pass(int64_t last_ticket) {
  Lock lock(mutex_);
  producer_.wait(
      lock, [&] { return closed_ || (phase_ == Phase::producing && pass_.ticket != last_ticket); });
  if (closed_) return std::nullopt;
  return pass_;
}

bool BatchQueue::wait_for_room(int64_t ticket) {
  Lock lock(mutex_);
  if (std::ssize(ready_) >= depth_) {
    producer_rests_ = true;
    producer_.wait(lock, [this] { return !producer_rests_; });
  }
  return pass_.ticket == ticket;
}

void BatchQueue::push(int64_t ticket, Batch batch, double gather_seconds) {
  const int64_t burst =
      may_burst_ ? std::min(kBurstBytes / (bytes_of(batch) + 1), kLongestBurst) : 1;
  Lock lock(mutex_);
  stats_.gather_seconds += gather_seconds;
  if (pass_.ticket != ticket) return;
  ready_.push_back(std::move(batch));
  refill_level_ = std::max(prefetch_ - 1, burst / 4);
  depth_ = std::max(prefetch_, burst);
  announce(lock);
}

void BatchQueue::finish(int64_t ticket, std::exception_ptr failure) {
  Lock lock(mutex_);
  if (pass_.ticket != ticket) return;
  phase_ = failure ? Phase::failed : Phase::produced;
  failure_ = std::move(failure);
  announce(lock);
}

BatchQueue::Lock BatchQueue::lock_open() const {
  Lock lock(mutex_);
  if (closed_) fail(Code::state, "the feeder is closed");
  return lock;
}

void BatchQueue::check_ticket(int64_t ticket) const {
  if (closed_) fail(Code::state, "the feeder is closed");
  if (ticket == pass_.ticket && phase_ != Phase::idle) return;
  if (ticket < 1 || ticket >= pass_.ticket) {
    fail(Code::state, "no pass of this feeder has the ticket ", ticket, "; begin an epoch first");
  }
  fail(Code::state, "this pass was abandoned when the feeder began another or was restored; a ",
       "feeder serves one loop at a time");
}

int64_t BatchQueue::abandon_pass(Lock& lock, Phase phase) {
  const int64_t ticket = ++pass_.ticket;
  phase_ = phase;
  failure_ = nullptr;
  producer_rests_ = false;
  const std::deque<Batch> unwanted = std::exchange(ready_, {});
  announce(lock);
  producer_.notify_one();
  return ticket;
}

void BatchQueue::announce(Lock& lock) {
  ++news_;
  lock.unlock();
  consumers_.notify_all();
}

}  // namespace hr
