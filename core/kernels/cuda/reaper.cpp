#include "kernels/cuda/reaper.hpp"

#include <chrono>
#include <utility>

#include "base/os.hpp"
#include "kernels/cuda/events.hpp"

namespace hr::cuda {

void Reaper::add(Loan loan) {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  loans_.push_back(std::move(loan));
  ++added_;
  changed_.notify_all();
}

void Reaper::drain() {
  std::unique_lock lock(mutex_);
  if (std::this_thread::get_id() == thread_.get_id()) return;  // A deleter is calling.
  changed_.wait(lock, [this, added = added_] { return ended_ >= added; });
}

void Reaper::serve() {
  // Waiting on an event would spin, and take a core from the feeder.
  constexpr auto kPause = std::chrono::microseconds(500);
  os::name_this_thread("hr-cuda-reaper");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return !loans_.empty(); });
    Loan loan = std::move(loans_.front());
    loans_.pop_front();
    lock.unlock();
    for (const EventPtr& use : loan.last_uses) {
      while (!done_or_failed(*use)) std::this_thread::sleep_for(kPause);
    }
    loan = {};
    lock.lock();
    ++ended_;
    changed_.notify_all();
  }
}

}  // namespace hr::cuda
