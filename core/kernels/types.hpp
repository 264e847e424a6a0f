// What the arguments of several families of kernels are made of. Arguments are plain data, so that
// CUDA kernels can take them by value and files compiled for one instruction set can include them.
#pragma once

#include <cstdint>

#include "base/portable.hpp"

namespace hr {

// A tensor seen as (outer, extent, inner), to be worked on along the middle axis.
struct Axis {
  int64_t outer = 1;
  int64_t extent = 1;
  int64_t inner = 1;
};

// The first bad value that a call's kernels met. It lies in pinned memory, zeroed by the host.
struct Fault {
  // The sites of indices are above 0.
  static constexpr int32_t kNonFinite = -1;  // That of check_finite.
  static constexpr int32_t kElsewhere = -2;  // Another rank has spoiled the step.

  int32_t site = 0;  // 0 while there is none.
  int64_t value = 0;
  int64_t highest = 0;  // Of the allowed values, which start at 0.
};

// Where a kernel reports. It then goes on without touching memory that is out of bounds.
struct FaultSink {
  Fault* fault = nullptr;
  int32_t site = 0;
};

HR_PORTABLE int64_t clamp_length(int64_t length, int64_t steps) {
  return length < 0 ? 0 : (length > steps ? steps : length);
}

}  // namespace hr
