// Products of matrices that are already in cache, so that nothing is packed or blocked for them.
#pragma once

#include "kernels/cpu/simd/microkernel.hpp"

namespace hr::cpu {
namespace {

// c (rows, columns) = a (rows, depth) b (depth, columns), plus the old c if `accumulate`. a may lie
// in any way, since its elements are broadcast. The rows of b are read in whole vectors.
struct SmallProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  bool accumulate = false;
};

template <int Rows, int Vectors>
HR_INLINE void multiply_small_strip(const SmallProduct& product, int64_t row, int64_t column) {
  const float* a = product.a + row * product.a_row_stride;
  const float* b = product.b + column;
  float* const c = product.c + row * product.c_stride + column;
  const int64_t a_row_stride = product.a_row_stride;
  const int64_t a_depth_stride = product.a_depth_stride;
  const int64_t b_stride = product.b_stride;
  Vec sums[Rows][Vectors];
  for_each_place(sums, c, product.c_stride, [](Vec& sum, const float* place, int) HR_INLINED {
    sum = Vec{};
    __builtin_prefetch(place, 1);
  });
#pragma GCC unroll 2
  for (int64_t left = product.depth; left > 0; --left) {
    Vec row_of_b[Vectors];
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) row_of_b[v] = load(b + v * kLanes);
    for_each_sum(sums, [&](Vec& sum, int i, int v) HR_INLINED {
      sum = add_product(sum, splat(a[i * a_row_stride]), row_of_b[v]);
    });
    a = opaque(a + a_depth_stride);
    b = opaque(b + b_stride);
  }
  const int64_t last = smaller(product.columns - column - int64_t{Vectors - 1} * kLanes, kLanes);
  const bool accumulate = product.accumulate;
  for_each_place(sums, c, product.c_stride, [&](Vec sum, float* place, int v) HR_INLINED {
    if (v < Vectors - 1 || last == kLanes)
      return store(place, accumulate ? sum + load(place) : sum);
    store(place, accumulate ? sum + load(place, last) : sum, last);
  });
}

// The rows from `row` on, in strips of `Rows` and then in ever shorter ones.
template <int Rows, int Vectors>
[[gnu::noinline]] void multiply_small_strips(const SmallProduct& product, int64_t row,
                                             int64_t column) {
  for (; row + Rows <= product.rows; row += Rows) {
    multiply_small_strip<Rows, Vectors>(product, row, column);
  }
  if constexpr (Rows > 1) {
    constexpr int kShorter = Rows > 4 ? 4 : Rows / 2;
    if (row < product.rows) multiply_small_strips<kShorter, Vectors>(product, row, column);
  }
}

void multiply_small(const SmallProduct& product) {
  constexpr int kMostVectors = HR_REGISTERS / 8;
  for (int64_t column = 0; column < product.columns; column += int64_t{kMostVectors} * kLanes) {
    with_size<kMostVectors>((product.columns - column + kLanes - 1) / kLanes, [&]<int Vectors> {
      // Eight sums hide the latency of an FMA, and three quarters of the registers are for sums.
      multiply_small_strips<(Vectors < kMostVectors ? 8 : 6), Vectors>(product, 0, column);
    });
  }
}

}  // namespace
}  // namespace hr::cpu
