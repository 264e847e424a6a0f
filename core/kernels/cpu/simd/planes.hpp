// Copying what one tap of a convolution sees of a plane.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/vector.hpp"

namespace hr::cpu {
namespace {

// `count` elements that lie two apart. Nothing past the last of them is read.
HR_INLINE Vec load_alternate(const float* from, int64_t count) {
  const int64_t span = 2 * count - 1;
  const Vec second = span > kLanes ? load(from + kLanes, span - kLanes) : Vec{};
  return every_other<1, 0>(load(from, smaller(span, kLanes)), second, LaneIndices{});
}

[[gnu::flatten]] void copy_grid(const GridCopy& given, const float* from, float* to) {
  const GridCopy grid = given;
  for (int64_t row = 0; row < grid.rows; ++row, from += grid.from_stride, to += grid.to_stride) {
    for_each_vector(0, grid.columns, [=](int64_t i, int64_t n) {
      store(to + i, grid.step == 1 ? load(from + i, n) : load_alternate(from + 2 * i, n), n);
    });
  }
}

}  // namespace
}  // namespace hr::cpu
