// Convolution's routines for channels-first images, with vectors along a row of pixels.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/finish.hpp"
#include "kernels/cpu/simd/microkernel.hpp"
#include "kernels/cpu/simd/sliding.hpp"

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
    if (grid.step > 2) {
      for (int64_t i = 0; i < grid.columns; ++i) to[i] = from[i * grid.step];
      continue;
    }
    for_each_overlapping_vector(grid.columns, [=](int64_t i, int64_t n) {
      store(to + i, grid.step == 1 ? load(from + i, n) : load_alternate(from + 2 * i, n), n);
    });
  }
}

[[gnu::flatten]] void scale_grid(const GridCopy& given, const float* from, const float* factors,
                                 float* to) {
  const GridCopy grid = given;
  for (int64_t row = 0; row < grid.rows; ++row, from += grid.from_stride, to += grid.to_stride) {
    for_each_vector(0, grid.columns, [=](int64_t i, int64_t n) {
      store(to + i, load(from + i, n) * load(factors + i, n), n);
    });
  }
}

HR_INLINE Finish for_plane(Finish finish, int64_t channel, int64_t offset) {
  if (finish.scale != nullptr) finish.scale += channel;
  if (finish.bias != nullptr) finish.bias += channel;
  if (finish.residual != nullptr) finish.residual += offset;
  return finish;
}

// The sums slide down a vector of columns, so each unaligned load serves a column of the kernel.
template <int Taps, int Stride>
HR_STRIP_LOOP void filter_plane(const PlaneFilters& planes, const float* x, const float* weights,
                                float* y, const float* upcoming_x, const Finish& finish) {
  const float* upcoming_y = y + planes.y_plane;
  const auto& [height, width] = *planes.window;
  const int64_t stride = planes.x_stride;
  for (int64_t row = 0; row < planes.rows; row += kSlidingOutputs) {
    const int64_t count = smaller(kSlidingOutputs, planes.rows - row);
    const int64_t limit = ((count - 1) * height.stride + height.kernel) * stride;
    for_each_vector(0, width.output, [&](int64_t column, int64_t lanes) HR_INLINED {
      const float* const corner = x + row * planes.window->height.stride * stride + column;
      fetch_share(upcoming_x, count * lanes * Stride * Stride);
      fetch_share(upcoming_y, count * lanes);
      const int64_t kernel_width = planes.window->width.kernel;
      SlidingSums sums = {};
      for (int64_t j = 0; j < kernel_width; ++j) {
        const float* const top = opaque(corner + planes.offsets[j]);
        const float* tap = weights + j;
        slide<Taps, Stride>(
            sums, planes.window->height, 0, stride, limit,
            [&](int64_t place) HR_INLINED { return load(top + place); },
            [&]() HR_INLINED {
              tap += kernel_width;
              return splat(tap[-kernel_width]);
            });
      }
      const int64_t y_stride = planes.window->width.output;
      Finisher::of_plane(finish, y, column, lanes).put(row * y_stride, y_stride, sums, count);
    });
  }
}

void filter_planes(const PlaneFilters& planes, const Finish& finish) {
  const WindowAxis& height = planes.window->height;
  const WindowAxis& width = planes.window->width;
  with_slide(height, [&]<int Taps, int Stride> {
    for (int64_t i = 0; i < planes.filters; ++i) {
      filter_plane<Taps, Stride>(planes, planes.x + i * planes.x_plane,
                                 planes.weights + i * planes.depth, planes.y + i * planes.y_plane,
                                 planes.upcoming + i * height.input * width.input,
                                 for_plane(finish, i, i * planes.y_plane));
    }
  });
}

// `Rows` filters from `filter` on, for the outputs from `place` on. The last vector has `lanes`.
template <int Rows, int Vectors>
HR_STRIP_LOOP void multiply_plane_tile(const PlaneFilters& planes, const Finish& finish,
                                       int64_t filter, const float* x, int64_t place,
                                       int64_t lanes) {
  place += filter * planes.y_plane;
  Vec sums[Rows][Vectors] = {};
  for_each_place(sums, planes.y + place, planes.y_plane, [](Vec&, const float* y, int v) {
    if (v * kLanes % kLineFloats == 0) __builtin_prefetch(y + kTileColumns, 1);
  });
  Strip weights(planes.weights + filter * planes.depth, planes.depth);
#pragma GCC unroll 2
  for (const int64_t *offset = planes.offsets, *end = offset + planes.depth; offset != end;
       ++offset, weights.advance(1)) {
    multiply_step(weights, 0, opaque(x + *offset), sums);
  }
  HR_UNROLL
  for (int row = 0; row < Rows; ++row, place += planes.y_plane) {
    const Finish own = for_plane(finish, filter + row, place);
    if (lanes == kLanes) [[likely]] {
      Finisher::of_plane(own, planes.y + place, 0, kLanes).put(0, kLanes, sums[row], Vectors);
      continue;
    }
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      Finisher::of_plane(own, planes.y + place, v * kLanes, v + 1 < Vectors ? kLanes : lanes)
          .put(0, sums[row][v]);
    }
  }
}

// A few filters go over the whole band, so that few planes are written at a time.
void multiply_planes(const PlaneFilters& planes, const Finish& finish) {
  const int64_t columns = planes.window->width.output;
  const int64_t strips = (planes.filters + kTileRows - 1) / kTileRows;
  for (int64_t strip = 0, filter = 0; strip < strips; ++strip) {
    const int64_t count = (planes.filters - filter) / (strips - strip);
    with_size<kTileRows>(count, [&]<int Rows> {
      for (int64_t row = 0; row < planes.rows; ++row) {
        const float* const x = planes.x + row * planes.window->height.stride * planes.x_stride;
        for (int64_t column = 0; column < columns; column += kTileColumns) {
          const int64_t size = smaller(kTileColumns, columns - column);
          with_size<kTileVectors>((size + kLanes - 1) / kLanes, [&]<int Vectors> {
            multiply_plane_tile<Rows, Vectors>(planes, finish, filter, x + column,
                                               row * columns + column,
                                               size - int64_t{Vectors - 1} * kLanes);
          });
        }
      }
    });
    filter += count;
  }
}

}  // namespace
}  // namespace hr::cpu
