#pragma once

#include "kernels/cpu/simd/vector.hpp"

namespace hr::cpu {
namespace {

// Calls put(column, vector) with each column of a block of up to kLanes by kLanes. The lanes past
// `rows` are zero.
template <class Put>
HR_INLINE void for_each_column(const float* from, int64_t stride, int64_t rows, int64_t columns,
                               Put put) {
  Vec square[kLanes];
  if (rows == kLanes && columns == kLanes) {
    HR_UNROLL
    for (int row = 0; row < kLanes; ++row) square[row] = load(from + row * stride);
    transpose_square(square);
    HR_UNROLL
    for (int column = 0; column < kLanes; ++column) put(column, square[column]);
    return;
  }
  HR_UNROLL
  for (int row = 0; row < kLanes; ++row)
    square[row] = row < rows ? load(from + row * stride, columns) : Vec{};
  transpose_square(square);
  HR_UNROLL
  for (int column = 0; column < kLanes; ++column) {
    if (column < columns) put(column, square[column]);
  }
}

void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  constexpr int64_t kBand =
      64;  // Of rows, so that both sides use whole cache lines while they have them.
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      for (int64_t row = band; row < smaller(band + kBand, rows); row += kLanes) {
        const int64_t height = smaller(kLanes, rows - row);
        for_each_column(from + row * from_stride + column, from_stride, height,
                        smaller(kLanes, columns - column), [&](int offset, Vec value) {
                          store(to + (column + offset) * to_stride + row, value, height);
                        });
      }
    }
  }
}

}  // namespace
}  // namespace hr::cpu
