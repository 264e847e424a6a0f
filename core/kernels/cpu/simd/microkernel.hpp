// The register tile that every matrix product runs on.
#pragma once

#include "kernels/cpu/simd/vector.hpp"

namespace hr::cpu {
namespace {

// The sums, one row of b and a broadcast of a have to fit in 32 registers, or in 16.
constexpr int kTileRows = 6;
constexpr int kTileVectors = HR_REGISTERS / 8;
constexpr int kTileColumns = kTileVectors * kLanes;

// A tile's share of the operands. a is read element by element, so it may lie in any way. Each row
// of b is whole vectors.
struct TileOperands {
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;
  int64_t b_stride;
  int64_t depth;
};

template <int Rows, int Vectors>
HR_INLINE void multiply_add(const TileOperands& operands, Vec (&sums)[Rows][Vectors]) {
  constexpr int64_t kPrefetchRows = 8;
  const auto [a_first, a_row_stride, a_depth_stride, b_first, b_stride, depth] = operands;
  const float* a = a_first;
  const float* b = b_first;
#pragma GCC unroll 2
  for (int64_t k = depth; k > 0; --k, a += a_depth_stride, b += b_stride) {
    Vec row_of_b[Vectors];
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      row_of_b[v] = load(b + v * kLanes);
      if (v * kLanes % 16 == 0) __builtin_prefetch(b + kPrefetchRows * kTileColumns + v * kLanes);
    }
    HR_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Vec element = splat(a[row * a_row_stride]);
      HR_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[row][v] += element * row_of_b[v];
    }
  }
}

// Calls body.operator()<Size>() with `size`, from 1 to Largest, as a constant.
template <int Largest, class Body>
HR_INLINE void with_size(int64_t size, Body body) {
  if constexpr (Largest > 1) {
    if (size < Largest) return with_size<Largest - 1>(size, body);
  }
  body.template operator()<Largest>();
}

}  // namespace
}  // namespace hr::cpu
