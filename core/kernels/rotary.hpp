// Rotary position embedding. A back end without this kernel runs it as an expression over views.
#pragma once

#include <cstdint>

#include "kernels/registry.hpp"
#include "kernels/strided.hpp"

namespace hr {

// y = x * cos + concat(-x's second half, x's first half) * sin, in rows of 2 * half. The rows of y
// follow each other. Those of the operands are contiguous, and lie where `strides` say.
struct Rotation {
  int64_t half = 0;
  int64_t rows = 0;
  int rank = 0;  // Of the loop over the rows: at least 1.
  int64_t extent[StridedLoop::kMaxAxes] = {};
  int64_t strides[3][StridedLoop::kMaxAxes] = {};  // Of x, cos and sin.
};

namespace kernel {

inline constinit Kernel<void(const Rotation& rotation, Input x, Input cos, Input sin, Output y)>
    rotate_halves{"rotate_halves"};

}  // namespace kernel

}  // namespace hr
