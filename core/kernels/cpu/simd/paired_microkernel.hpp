// The register tile of a paired product. kernels/cpu/paired.hpp gives the method.
#pragma once

#include "kernels/cpu/paired.hpp"
#include "kernels/cpu/simd/panel.hpp"

namespace hr::cpu {
namespace {

// Beside the sums, the registers hold two rows of b, two broadcasts of a and the two factors. The
// tile is taller and narrower than the plain one, which at this pace would wait for L2.
constexpr int kPairedRows = 11;
constexpr int kPairedVectors = kPairedColumns / kLanes;
static_assert(kPairedVectors == 2 && HR_REGISTERS == 32);

constexpr int64_t kMostPairedDepth = 1200;  // Of the part of a panel that is multiplied at a time.
constexpr int kPairedFetches = 4;  // Of the next panel in a turn: three strips fetch it all.

struct TallStrip {
  HR_INLINE TallStrip(const float* a, int64_t stride)
      : top(a, stride), bottom(a + kTileRows * stride, stride) {}

  HR_INLINE Vec at(int row, int k) const {
    return splat(row < kTileRows ? top.at(row, k) : bottom.at(row - kTileRows, k));
  }

  HR_INLINE void advance(int64_t floats) {
    top.advance(floats);
    bottom.advance(floats);
  }

  Strip top;
  Strip bottom;
};

// Adds columns k to k + 2 of the strip times those rows of b. The first two are a pair, whose own
// products come in too, with `Sign`.
template <int Sign, int Rows, int Vectors>
HR_INLINE void multiply_three(const TallStrip& a, int k, const float* panel,
                              Vec (&sums)[Rows][Vectors]) {
  Vec b[3][Vectors];
  for_each_sum(b, [&](Vec& element, int row, int v) {
    element = load(panel + (k + row) * kPairedColumns + v * kLanes);
  });
  for_each_sum(sums, [&](Vec& sum, int row, int v) HR_INLINED {
    const Vec a0 = a.at(row, k);
    const Vec a1 = a.at(row, k + 1);
    sum = Sign > 0 ? add_product(sum, a0 + b[1][v], a1 + b[0][v])
                   : add_product(sum, a0 - b[1][v], b[0][v] - a1);
  });
  for_each_sum(sums, [&](Vec& sum, int row, int v)
                         HR_INLINED { sum = add_product(sum, a.at(row, k + 2), b[2][v]); });
}

// The terms [begin, end) of a product with one panel.
struct PairedBlock {
  PanelProduct product;
  int64_t begin;
  int64_t end;
  int64_t upcoming_step;  // The floats between two fetches. Strips move product.upcoming on.
};

template <int Rows, int Vectors>
HR_STRIP_LOOP void multiply_paired_strip(PairedBlock& block, int64_t first_row) {
  PanelProduct& product = block.product;
  const Epilogue& epilogue = product.epilogue;
  const float* const rows = product.a + first_row * product.a_stride;
  Vec sums[Rows][Vectors] = {};
  for_each_place(sums, epilogue.c + first_row * epilogue.stride, epilogue.stride,
                 [](Vec&, const float* place, int) { __builtin_prefetch(place, 1); });

  TallStrip a(rows + block.begin, product.a_stride);
  const float* upcoming = product.upcoming;
  const int64_t upcoming_step = block.upcoming_step;
  const float* const end = product.panel + block.end * kPairedColumns;
  for (const float* b = product.panel + block.begin * kPairedColumns; b != end;
       a.advance(kPairedTurn), b = opaque(b + int64_t{kPairedTurn} * kPairedColumns)) {
    HR_UNROLL
    for (int fetch = 0; fetch < kPairedFetches; ++fetch) {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming = opaque(upcoming + upcoming_step);
    }
    multiply_three<1>(a, 0, b, sums);
    multiply_three<-1>(a, 3, b, sums);
  }
  product.upcoming = upcoming;

  const int64_t padded = paired_length(product.depth) - 2;
  const float* const of_columns = product.panel + padded * kPairedColumns;
  if (block.end == padded) {
    for_each_sum(sums, [&](Vec& sum, int row, int v) {
      sum -= rows[row * product.a_stride + padded] + load(of_columns + v * kLanes);
    });
  }
  for_each_sum(sums, [&](Vec& sum, int row, int v) {
    sum = unfused(sum * load(of_columns + kPairedColumns + v * kLanes) *
                  rows[row * product.a_stride + padded + 1]);
  });
  put(epilogue, first_row, sums, product.columns - (Vectors - 1) * int64_t{kLanes});
}

HR_INLINE void multiply_paired_block(PairedBlock block) {
  const int64_t rows = block.product.rows;
  const int64_t strips = parts_of(rows, kPairedRows);
  if (block.product.upcoming != nullptr) {
    block.upcoming_step = smaller(
        parts_of(int64_t{kPairedTurn} * kPairedColumns, strips * kPairedFetches), kLineFloats);
  } else {
    block.product.upcoming = block.product.panel;
  }
  for (int64_t strip = 0; strip < strips; ++strip) {
    const int64_t row = rows * strip / strips;
    with_size<kPairedRows>(rows * (strip + 1) / strips - row, [&]<int Rows> {
      with_size<kPairedVectors>(parts_of(block.product.columns, kLanes), [&]<int Vectors> {
        multiply_paired_strip<Rows, Vectors>(block, row);
      });
    });
  }
  activate(block.product.epilogue, rows, block.product.columns);
}

void multiply_paired(const PanelProduct& product) {
  const int64_t length = paired_length(product.depth);
  const int64_t padded = length - 2;
  const int64_t step = block_size(padded, kMostPairedDepth, kPairedTurn);
  for (int64_t k = 0; k < padded; k += step) {
    const int64_t end = smaller(k + step, padded);
    const Epilogue epilogue = for_depth_block(product.epilogue, k == 0, end == padded);
    for (int64_t column = 0; column < product.columns; column += kPairedColumns) {
      PanelProduct one = product;
      one.columns = smaller(kPairedColumns, product.columns - column);
      one.panel += column * length;
      one.epilogue = offset_by(epilogue, 0, column);
      if (column + kPairedColumns < product.columns) {
        one.upcoming = one.panel + (length + k) * kPairedColumns;
      } else if (end < padded) {
        one.upcoming = product.panel + end * kPairedColumns;
      }
      multiply_paired_block({one, k, end, 0});
    }
  }
}

}  // namespace
}  // namespace hr::cpu
