// Between an image and the patches that windows see of it, which are rows of a matrix product.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/microkernel.hpp"

namespace hr::cpu {
namespace {

// Calls inside(pixels, piece, count) or outside(piece, count) for each piece of each patch.
template <class Inside, class Outside>
HR_INLINE void for_each_piece(const WindowRun& run, float* patches, int64_t stride, Inside inside,
                              Outside outside) {
  const Pixels image = run.image;
  const auto [height, width] = *run.window;
  const int64_t span = width.kernel * image.channels;
  const bool taps_adjoin = width.dilation == 1 && image.pixel_stride == image.channels;
  for (int64_t i = 0; i < height.kernel; ++i) {
    const int64_t y = run.top + i * height.dilation;
    float* piece = patches + i * span;
    for (int64_t n = 0, x = run.left; n < run.count; ++n, x += width.stride, piece += stride) {
      const int64_t start = y * image.row_stride + x * image.pixel_stride;
      if (!is_below(y, image.height)) {
        outside(piece, span);
      } else if (taps_adjoin && x >= 0 && x + width.kernel <= image.width) {
        inside(image.data + start, piece, span);
      } else {
        for (int64_t j = 0, shift = 0; j < width.kernel; ++j, shift += width.dilation) {
          if (is_below(x + shift, image.width)) {
            inside(image.data + (start + shift * image.pixel_stride), piece + j * image.channels,
                   image.channels);
          } else {
            outside(piece + j * image.channels, image.channels);
          }
        }
      }
    }
  }
}

[[gnu::flatten]] void gather_patches(const WindowRun& run, float* patches, int64_t stride) {
  for_each_piece(
      run, patches, stride,
      [](const float* pixels, float* piece, int64_t count) {
        for_each_vector(0, count,
                        [=](int64_t i, int64_t n) { store(piece + i, load(pixels + i, n), n); });
      },
      [](float* piece, int64_t count) {
        for_each_vector(0, count, [=](int64_t i, int64_t n) { store(piece + i, Vec{}, n); });
      });
}

[[gnu::flatten]] void scatter_patches(const WindowRun& run, float* patches, int64_t stride) {
  for_each_piece(
      run, patches, stride,
      [](float* pixels, const float* piece, int64_t count) {
        for_each_vector(0, count, [=](int64_t i, int64_t n) {
          store(pixels + i, load(pixels + i, n) + load(piece + i, n), n);
        });
      },
      [](float*, int64_t) {});
}

template <int Rows, int Vectors>
[[gnu::noinline, gnu::flatten]] void outer_tile(const OuterProduct& product, int64_t first_row) {
  float* const c = product.c + first_row * kTileColumns;
  const auto place = [=](int64_t row, int64_t v) { return c + row * kTileColumns + v * kLanes; };
  Vec sums[Rows][Vectors] = {};
  for_each_sum(sums, [&](Vec&, int row, int v) { __builtin_prefetch(place(row, v), 1); });
  const float* a = product.a + first_row;
  const float* b = product.panel;
#pragma GCC unroll 2
  for (int64_t k = product.depth; k > 0; --k, a += product.a_stride, b += kTileColumns) {
    multiply_step(a, 1, b, sums);
  }
  if (product.accumulate) {
    for_each_sum(sums, [&](Vec& sum, int row, int v) { sum += load(place(row, v)); });
  }
  for_each_sum(sums, [&](Vec& sum, int row, int v) { store(place(row, v), sum); });
}

void multiply_outer(const OuterProduct& product) {
  for (int64_t row = 0; row < product.rows;) {
    const int64_t rows = strip_rows(product.rows - row);
    with_tile_size(rows, product.columns,
                   [&]<int Rows, int Vectors> { outer_tile<Rows, Vectors>(product, row); });
    row += rows;
  }
}

}  // namespace
}  // namespace hr::cpu
