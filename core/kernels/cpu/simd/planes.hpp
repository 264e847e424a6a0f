// Convolution's routines for channels-first images, with vectors along a row of pixels.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/finish.hpp"
#include "kernels/cpu/simd/microkernel.hpp"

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
    for_each_overlapping_vector(grid.columns, [=](int64_t i, int64_t n) {
      store(to + i, grid.step == 1 ? load(from + i, n) : load_alternate(from + 2 * i, n), n);
    });
  }
}

// One vector of columns of `Rows` rows, which share each load of a tap.
template <int Rows>
HR_INLINE void filter_strip(const PlaneFilter& filter, int64_t row, int64_t column,
                            const Finisher& finisher) {
  const float* const corner = filter.x + row * filter.x_stride + column;
  Vec sums[Rows] = {};
  for (int64_t tap = 0; tap < filter.taps; ++tap) {
    const Vec weight = splat(filter.weights[tap]);
    const float* const x = opaque(corner + filter.offsets[tap]);
    HR_UNROLL
    for (int i = 0; i < Rows; ++i) sums[i] += weight * load(x + i * filter.x_stride);
  }
  HR_UNROLL
  for (int i = 0; i < Rows; ++i) finisher.put((row + i) * filter.columns, sums[i]);
}

[[gnu::flatten]] void filter_plane(const PlaneFilter& given, const Finish& finish) {
  constexpr int kStripRows = 8;
  const PlaneFilter filter = given;
  for (int64_t row = 0; row < filter.rows; row += kStripRows) {
    with_size<kStripRows>(filter.rows - row, [&]<int Rows> {
      for_each_overlapping_vector(filter.columns, [&](int64_t column, int64_t lanes) {
        filter_strip<Rows>(filter, row, column,
                           Finisher::of_plane(finish, filter.y, column, lanes));
      });
    });
  }
}

}  // namespace
}  // namespace hr::cpu
