// Rounding floats to a grid of integers.
#pragma once

#include "kernels/cpu/simd/math.hpp"
#include "kernels/quantized.hpp"

namespace hr::cpu {
namespace {

// Ties go to even. For magnitudes below 2^22.
HR_INLINE Vec nearest_integer(Vec x) {
  constexpr float kRounder = 0x1.8p23F;
  return (unfused(x) + kRounder) - kRounder;
}

// An IntegerGrid, with its integers counted from the zero point.
struct Steps {
  HR_INLINE explicit Steps(const IntegerGrid& grid) : scale(*grid.scale) {
    const float zero =
        nearest_integer(clamped(splat(*grid.zero_point), grid.lowest, grid.highest))[0];
    lowest = grid.lowest - zero;
    highest = grid.highest - zero;
    if (zero != zero) scale = zero;
  }

  // ONNX divides, and a product with the reciprocal would round some elements the other way.
  HR_INLINE Vec nearest_to(Vec x) const {
    return nearest_integer(clamped(x / scale, lowest, highest));
  }

  float scale;
  float lowest;
  float highest;
};

void fake_quantize(const IntegerGrid& grid, const float* x, float* y, int64_t count) {
  const Steps steps(grid);
  for_each_vector(0, count, [=](int64_t i, int64_t n) HR_INLINED {
    store(y + i, steps.nearest_to(load(x + i, n)) * steps.scale, n);
  });
}

}  // namespace
}  // namespace hr::cpu
