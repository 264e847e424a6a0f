// Between an image and the patches that windows see of it, which are rows of a matrix product.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/microkernel.hpp"

namespace hr::cpu {
namespace {

// The same `floats` of `count` neighbouring patches, and where the image has them.
struct Pieces {
  float* pixels;
  int64_t spacing;
  float* patches;
  int64_t stride;
  int64_t count;
  int64_t floats;

  HR_INLINE void gather() const {
    for (int64_t n = 0; n < count; ++n) {
      for_each_overlapping_vector(floats, [&](int64_t i, int64_t lanes) {
        store(patches + n * stride + i, load(pixels + n * spacing + i, lanes), lanes);
      });
    }
  }

  HR_INLINE void scatter() const {
    for (int64_t n = 0; n < count; ++n) {
      for_each_vector(0, floats, [&](int64_t i, int64_t lanes) {
        float* const pixel = pixels + n * spacing + i;
        store(pixel, load(pixel, lanes) + load(patches + n * stride + i, lanes), lanes);
      });
    }
  }
};

// Calls inside(pieces), or outside(piece, floats) on padding, for all parts of the patches.
template <class Inside, class Outside>
HR_INLINE void for_each_piece(const WindowRun& run, float* patches, int64_t stride, Inside inside,
                              Outside outside) {
  const Pixels image = run.image;
  const auto [height, width] = *run.window;
  const int64_t span = width.kernel * image.channels;
  const bool taps_adjoin = width.dilation == 1 && image.pixel_stride == image.channels;
  const int64_t spacing = width.stride * image.pixel_stride;
  for (int64_t i = 0; i < height.kernel; ++i) {
    const int64_t y = run.top + i * height.dilation;
    const int64_t last_whole = taps_adjoin ? image.width - width.kernel : -1;
    float* piece = patches + i * span;
    for (int64_t left = run.count, x = run.left; left > 0;) {
      const int64_t start = y * image.row_stride + x * image.pixel_stride;
      int64_t count = 1;
      if (!is_below(y, image.height)) {
        outside(piece, span);
      } else if (x >= 0 && x <= last_whole) {
        count = smaller(left, (last_whole - x) / width.stride + 1);
        inside(Pieces{image.data + start, spacing, piece, stride, count, span});
      } else {
        for (int64_t j = 0, shift = 0; j < width.kernel; ++j, shift += width.dilation) {
          float* const tap = piece + j * image.channels;
          if (is_below(x + shift, image.width)) {
            inside(Pieces{image.data + (start + shift * image.pixel_stride), 0, tap, 0, 1,
                          image.channels});
          } else {
            outside(tap, image.channels);
          }
        }
      }
      left -= count;
      x += count * width.stride;
      piece += count * stride;
    }
  }
}

[[gnu::flatten]] void gather_patches(const WindowRun& run, float* patches, int64_t stride) {
  for_each_piece(
      run, patches, stride, [](Pieces pieces) { pieces.gather(); },
      [](float* piece, int64_t count) {
        for_each_vector(0, count, [=](int64_t i, int64_t n) { store(piece + i, Vec{}, n); });
      });
}

[[gnu::flatten]] void scatter_patches(const WindowRun& run, float* patches, int64_t stride) {
  for_each_piece(
      run, patches, stride, [](Pieces pieces) { pieces.scatter(); }, [](float*, int64_t) {});
}

template <int Rows, int Vectors>
HR_STRIP_LOOP void outer_strips(const OuterProduct& product, int64_t row, int64_t end) {
  for (; row < end; row += Rows) {
    float* const c = product.c + row * kTileColumns;
    const auto place = [=](int64_t i, int64_t v) { return c + i * kTileColumns + v * kLanes; };
    Vec sums[Rows][Vectors] = {};
    for_each_sum(sums, [&](Vec&, int i, int v) {
      if (v * kLanes % kLineFloats == 0) __builtin_prefetch(place(i, v), 1);
    });
    const float* a = product.a + row;
    const float* b = product.panel;
#pragma GCC unroll 2
    for (int64_t k = product.depth; k > 0; --k, a += product.a_stride, b += kTileColumns) {
      multiply_step({a, 1}, 0, b, sums);
    }
    if (product.accumulate) {
      for_each_sum(sums, [&](Vec& sum, int i, int v) { sum += load(place(i, v)); });
    }
    for_each_sum(sums, [&](Vec& sum, int i, int v) { store(place(i, v), sum); });
  }
}

void multiply_outer(const OuterProduct& product) {
  for_each_run_of_strips(product.rows, product.columns,
                         [&]<int Rows, int Vectors>(int64_t row, int64_t end) {
                           outer_strips<Rows, Vectors>(product, row, end);
                         });
}

}  // namespace
}  // namespace hr::cpu
