#include "runtime/executor/weight_lock.hpp"

#include <algorithm>

namespace hr {

WeightLock::Reading::Reading(WeightLock& lock, double work)
    : lock_(lock), work_(std::max(work, 1.0)) {
  std::unique_lock held(lock_.mutex_);
  lock_.readers_.push_back(this);
  lock_.admit_readers();
  lock_.changed_.wait(held, [&] { return inside_; });
}

WeightLock::Reading::~Reading() {
  const std::lock_guard held(lock_.mutex_);
  std::erase(lock_.readers_, this);
  if (lock_.has_writer_) lock_.changed_.notify_all();
}

void WeightLock::Reading::add_work(double more) {
  const std::lock_guard held(lock_.mutex_);
  work_ = std::min(work_ + more, most_work_);
  lock_.admit_readers();
}

WeightLock::Writing::Writing(WeightLock& lock) : lock_(lock), turn_(lock.writers_) {
  std::unique_lock held(lock_.mutex_);
  lock_.has_writer_ = true;
  lock_.changed_.wait(held,
                      [&] { return std::ranges::none_of(lock_.readers_, &Reading::inside_); });
}

// Those who have waited are inside before the next writer can hold them back again.
WeightLock::Writing::~Writing() {
  const std::lock_guard held(lock_.mutex_);
  lock_.has_writer_ = false;
  lock_.admit_readers();
}

int WeightLock::waiting() const {
  const std::lock_guard held(mutex_);
  const auto inside = std::ranges::count_if(readers_, &Reading::inside_);
  return static_cast<int>(std::ssize(readers_) - inside) + (has_writer_ && inside > 0 ? 1 : 0);
}

void WeightLock::admit_readers() {
  double most_work = has_writer_ ? 0 : std::numeric_limits<double>::infinity();
  for (const Reading* reader : readers_) {
    if (reader->inside_) most_work = std::max(most_work, reader->work_ / 2);
  }
  bool admitted = false;
  for (Reading* reader : readers_) {
    if (reader->inside_ || reader->work_ > most_work) continue;
    reader->most_work_ = most_work;
    reader->inside_ = admitted = true;
  }
  if (admitted) changed_.notify_all();
}

}  // namespace hr
