#pragma once

#include <chrono>
#include <cstdint>

namespace hr {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline constexpr Deadline kNoDeadline = Deadline::max();

// A negative timeout, or one of over a year, means none.
inline Deadline deadline_after(int64_t milliseconds) {
  constexpr int64_t kYear = int64_t{365} * 24 * 3600 * 1000;
  if (milliseconds < 0 || milliseconds > kYear) return kNoDeadline;
  return Clock::now() + std::chrono::milliseconds(milliseconds);
}

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace hr
