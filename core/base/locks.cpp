#include "base/locks.hpp"

#include "base/error.hpp"
#include "base/os.hpp"

namespace hr {

uint64_t this_thread_number() {
  static std::atomic<uint64_t> threads{0};
  thread_local const uint64_t number = ++threads;
  return number;
}

void ForkSafeMutex::lock() {
  const auto process = static_cast<int32_t>(os::fork_generation() + 1);
  while (holder_.exchange(process) == process) holder_.wait(process);
}

void ForkSafeMutex::unlock() {
  holder_ = 0;
  holder_.notify_one();
}

void TurnLock::lock() {
  const uint64_t self = this_thread_number();
  if (owner_.load(std::memory_order_relaxed) == self) {
    fail(Code::state,
         "a callback or a signal handler cannot use an object amid that object's call");
  }
  const std::lock_guard next(turnstile_);
  mutex_.lock();
  owner_.store(self, std::memory_order_relaxed);
}

void TurnLock::unlock() {
  owner_.store(0, std::memory_order_relaxed);
  mutex_.unlock();
}

std::unique_lock<TurnLock> TurnLock::lock_unless_held() {
  if (owner_.load(std::memory_order_relaxed) == this_thread_number()) return {};
  return std::unique_lock(*this);
}

}  // namespace hr
