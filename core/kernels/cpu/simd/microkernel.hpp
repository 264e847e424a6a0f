// The register tile that every matrix product runs on.
#pragma once

#include "kernels/cpu/simd/vector.hpp"
#include "kernels/cpu/simd_kernels.hpp"

// For a loop over strips. GCC would keep the epilogue's constants in registers all through it, and
// spill sums instead.
#ifdef __clang__
#define HR_STRIP_LOOP [[gnu::noinline, gnu::flatten]]
#else
#define HR_STRIP_LOOP [[gnu::noinline, gnu::flatten, gnu::optimize("no-move-loop-invariants")]]
#endif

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

  // What to fetch into L2 meanwhile: places this many floats apart.
  const float* upcoming;
  int64_t upcoming_step;
};

// The steps of a turn of the loop, what it reads of the panel, and what it fetches of the next:
// enough for two strips to fetch it all.
constexpr int kUnroll = 4;
constexpr int64_t kTurn = int64_t{kUnroll} * kTileColumns;
constexpr int kFetches = (kTurn / kLineFloats + 1) / 2;

template <int Rows, int Vectors, class Body>
HR_INLINE void for_each_sum(Vec (&sums)[Rows][Vectors], Body body) {
  HR_UNROLL
  for (int row = 0; row < Rows; ++row) {
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) body(sums[row][v], row, v);
  }
}

// Calls body(sum, its place in a matrix, v).
template <int Rows, int Vectors, class Float, class Body>
HR_INLINE void for_each_place(Vec (&sums)[Rows][Vectors], Float* matrix, int64_t stride,
                              Body body) {
  HR_UNROLL
  for (int row = 0; row < Rows; ++row, matrix += stride) {
    matrix = opaque(matrix);
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) body(sums[row][v], matrix + v * kLanes, v);
  }
}

// The rows of a, as two groups of three. An address is then a register plus 0, 1 or 2 times
// another.
struct Strip {
  HR_INLINE Strip(const float* a, int64_t stride)
      : upper(a), lower(a + 3 * stride), stride_bytes(stride * int64_t{sizeof(float)}) {}

  HR_INLINE const char* address(int row, int k) const {
    return reinterpret_cast<const char*>((row < 3 ? upper : lower) + k) + row % 3 * stride_bytes;
  }

  HR_INLINE float at(int row, int k) const {
    return *reinterpret_cast<const float*>(address(row, k));
  }

  HR_INLINE void advance(int64_t floats) {
    upper = opaque(upper + floats);
    lower = opaque(lower + floats);
    stride_bytes = opaque(stride_bytes);
  }

  const float* upper;
  const float* lower;
  int64_t stride_bytes;
};

// Adds column k of the strip times one row of b.
template <int Rows, int Vectors>
HR_INLINE void multiply_step(const Strip& a, int k, const float* b, Vec (&sums)[Rows][Vectors]) {
  Vec row_of_b[Vectors];
  HR_UNROLL
  for (int v = 0; v < Vectors; ++v) row_of_b[v] = load(b + v * kLanes);
  HR_UNROLL
  for (int row = 0; row < Rows; ++row) {
    const Vec element = splat(a.at(row, k));
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[row][v] = add_product(sums[row][v], element, row_of_b[v]);
  }
}

// The panel is not prefetched from L2: the hardware does that as well, and takes no issue slots.
template <int Rows, int Vectors>
HR_INLINE void multiply_add(const TileOperands& operands, Vec (&sums)[Rows][Vectors]) {
  auto [first, a_stride, b, depth, upcoming, upcoming_step] = operands;
  Strip a(first, a_stride);
  const float* const end = b + depth * kTileColumns;
  for (const float* const turns_end = b + depth / kUnroll * kTurn; b != turns_end;
       a.advance(kUnroll), b = opaque(b + kTurn)) {
    HR_UNROLL
    for (int fetch = 0; fetch < kFetches; ++fetch) {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming = opaque(upcoming + upcoming_step);
    }
    HR_UNROLL
    for (int k = 0; k < kUnroll; ++k) multiply_step(a, k, b + k * kTileColumns, sums);
  }
#pragma GCC unroll 1
  for (; b != end; a.advance(1), b += kTileColumns) multiply_step(a, 0, b, sums);
}

// Calls body.operator()<Size>() with `size`, from 1 to Largest, as a constant.
template <int Largest, class Body>
HR_INLINE void with_size(int64_t size, Body body) {
  if constexpr (Largest > 1) {
    if (size < Largest) return with_size<Largest - 1>(size, body);
  }
  body.template operator()<Largest>();
}

// Calls body.operator()<Rows, Vectors>(row, end) for runs of equal strips that cover the rows. Two
// short strips at the end are faster than a full one and a sliver.
template <class Body>
HR_INLINE void for_each_run_of_strips(int64_t rows, int64_t columns, Body body) {
  for (int64_t row = 0, end = 0; row < rows; row = end) {
    const int64_t left = rows - row;
    int64_t height = smaller(left, kTileRows);
    if (left % kTileRows == 0) {
      end = rows;
    } else if (left > 2 * kTileRows) {
      end = rows - left % kTileRows - kTileRows;
    } else {
      if (left > kTileRows) height = (left + 1) / 2;
      end = row + height;
    }
    with_size<kTileRows>(height, [&]<int Rows> {
      with_size<kTileVectors>((columns + kLanes - 1) / kLanes, [&]<int Vectors> {
        body.template operator()<Rows, Vectors>(row, end);
      });
    });
  }
}

}  // namespace
}  // namespace hr::cpu
