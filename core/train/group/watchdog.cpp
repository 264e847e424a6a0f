#include "train/group/watchdog.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace hr {
namespace {

// A shorter wait is left to end by itself, so that the group outlives an interruption.
constexpr auto kGrace = std::chrono::seconds(1);

thread_local Clock::time_point next_look;
thread_local bool in_callback = false;

}  // namespace

void Watchdog::set_timeout_ms(int64_t milliseconds) {
  if (milliseconds == 0)
    fail(Code::value, "a group's timeout must not be 0, as no step takes no time");
  timeout_ms_ = std::max<int64_t>(milliseconds, -1);
}

void Watchdog::set_interrupt(std::function<bool()> is_interrupted) {
  const std::lock_guard lock(mutex_);
  is_interrupted_ = std::move(is_interrupted);
}

void Watchdog::check(Clock::time_point start) {
  look_for_interrupt(start);
  check_without_callback(start);
}

void Watchdog::check_without_callback(Clock::time_point start) const {
  if (interrupted_) fail(Code::state, "the wait for the other ranks was interrupted");
  const double timeout = static_cast<double>(timeout_ms_) / 1000;
  if (timeout > 0 && seconds_since(start) > timeout) {
    fail(Code::state, "the other ranks have not answered within the timeout of ", timeout,
         " s: one of them hangs, or cannot be reached");
  }
}

void Watchdog::look_for_interrupt(Clock::time_point start) {
  if (interrupted_ || Clock::now() < std::max(start + kGrace, next_look)) return;
  std::unique_lock lock(mutex_);
  const std::function<bool()> is_interrupted = is_interrupted_;
  lock.unlock();
  in_callback = true;
  if (is_interrupted && is_interrupted()) interrupted_ = true;
  in_callback = false;
  next_look = deadline_after(kPeriodMs);
}

bool Watchdog::is_in_callback() { return in_callback; }

}  // namespace hr
