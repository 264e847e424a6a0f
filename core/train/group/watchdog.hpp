// Ends a wait for other ranks that would otherwise never end: at a timeout, or when the program is
// interrupted. A collective cannot be cancelled, so the group is over after either.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "base/deadline.hpp"
#include "base/interrupt.hpp"
#include "base/locks.hpp"

namespace hr {

// Any thread may use it.
class Watchdog {
 public:
  static constexpr int64_t kPeriodMs = kInterruptPeriodMs;

  // Negative where there is none.
  int64_t timeout_ms() const { return timeout_ms_; }
  void set_timeout_ms(int64_t milliseconds);

  // See hr_group_set_interrupt. It may be empty.
  void set_interrupt(std::function<bool()> is_interrupted);

  // For a transport to call again and again in a wait that began at `start`. Raises to end it.
  void check(Clock::time_point start);
  void check_without_callback(Clock::time_point start) const;

  // For a thread that waits for such a wait: if the program is interrupted, the next check raises.
  void look_for_interrupt(Clock::time_point start);

  // Whether this thread is in the program's callback, and so amid a collective.
  static bool is_in_callback();

 private:
  std::atomic<int64_t> timeout_ms_{-1};
  std::atomic<bool> interrupted_{false};
  ForkSafeMutex mutex_;  // Guards the callback.
  std::function<bool()> is_interrupted_;
};

}  // namespace hr
