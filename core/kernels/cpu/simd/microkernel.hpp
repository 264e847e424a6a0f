// The register tile that every matrix product runs on.
#pragma once

#include "kernels/cpu/simd/vector.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {
namespace {

// The sums, one row of b and a broadcast of a have to fit in 32 registers, or in 16.
constexpr int kTileRows = 6;
constexpr int kTileVectors = HR_REGISTERS / 8;
constexpr int kTileColumns = kTileVectors * kLanes;

// A tile's share of the operands: rows of a, where they lie, and one packed panel of b, whose rows
// are kTileColumns apart and end in whole vectors.
struct TileOperands {
  const float* a;
  int64_t a_stride;
  const float* panel;
  int64_t depth;

  // What to fetch into L2 meanwhile: this many cache lines for every kUnroll steps.
  const float* upcoming = nullptr;
  int64_t upcoming_lines = 0;
};

constexpr int kUnroll = 4;

template <int Rows, int Vectors, class Body>
HR_INLINE void for_each_sum(Vec (&sums)[Rows][Vectors], Body body) {
  HR_UNROLL
  for (int row = 0; row < Rows; ++row) {
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) body(sums[row][v], row, v);
  }
}

template <int Rows, int Vectors>
HR_INLINE void multiply_step(const float* a, int64_t a_stride, const float* b,
                             Vec (&sums)[Rows][Vectors]) {
  Vec row_of_b[Vectors];
  HR_UNROLL
  for (int v = 0; v < Vectors; ++v) row_of_b[v] = load(b + v * kLanes);
  HR_UNROLL
  for (int row = 0; row < Rows; ++row) {
    const Vec element = splat(a[row * a_stride]);
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[row][v] += element * row_of_b[v];
  }
}

// The panel is not prefetched from L2: the hardware does that as well, and takes no issue slots.
template <int Rows, int Vectors>
HR_INLINE void multiply_add(const TileOperands& operands, Vec (&sums)[Rows][Vectors]) {
  auto [a, a_stride, b, depth, upcoming, upcoming_lines] = operands;
  for (; depth >= kUnroll; depth -= kUnroll, a += kUnroll, b += kUnroll * kTileColumns) {
#pragma GCC unroll 1
    for (int64_t line = upcoming_lines; line > 0; --line, upcoming += kLineFloats) {
      __builtin_prefetch(upcoming, 0, 2);
    }
    HR_UNROLL
    for (int k = 0; k < kUnroll; ++k) {
      multiply_step(a + k, a_stride, b + k * kTileColumns, sums);
    }
  }
#pragma GCC unroll 1
  for (; depth > 0; --depth, ++a, b += kTileColumns) multiply_step(a, a_stride, b, sums);
}

// Calls body.operator()<Size>() with `size`, from 1 to Largest, as a constant.
template <int Largest, class Body>
HR_INLINE void with_size(int64_t size, Body body) {
  if constexpr (Largest > 1) {
    if (size < Largest) return with_size<Largest - 1>(size, body);
  }
  body.template operator()<Largest>();
}

// Calls body.operator()<Rows, Vectors>() for a tile of this size.
template <class Body>
HR_INLINE void with_tile_size(int64_t rows, int64_t columns, Body body) {
  with_size<kTileRows>(rows, [&]<int Rows> {
    with_size<kTileVectors>((columns + kLanes - 1) / kLanes,
                            [&]<int Vectors> { body.template operator()<Rows, Vectors>(); });
  });
}

// The rows of a strip, where `left` remain. Two short strips are faster than a full one and a
// sliver.
HR_INLINE int64_t strip_rows(int64_t left) {
  return left <= kTileRows ? left : (left < 2 * kTileRows ? (left + 1) / 2 : kTileRows);
}

}  // namespace
}  // namespace hr::cpu
