#pragma once

#include "kernels/cpu/simd/vector.hpp"
#include "kernels/gemm.hpp"

namespace hr::cpu {
namespace {

// The rows of a matrix in memory, read as vectors.
template <class Element>
struct Source {
  const Element* data;
  int64_t stride;
  float scale = 1;  // Of bytes.

  HR_INLINE Vec get(int64_t row, int64_t column, int64_t lanes = kLanes) const {
    const Vec elements = load(data + row * stride + column, lanes);
    return sizeof(Element) == 1 ? elements * scale : elements;
  }

  HR_INLINE Source from(int64_t row, int64_t column) const {
    return {data + row * stride + column, stride, scale};
  }
};

template <class Body>
HR_INLINE void with_source(const MatrixOperand& matrix, Body body) {
  if (matrix.data.dtype == DType::uint8)
    return body(Source<uint8_t>{matrix.data, matrix.row_stride, matrix.scale});
  body(Source<float>{matrix.data, matrix.row_stride});
}

// Calls put(column, vector) with each column of a block of up to kLanes by kLanes. The lanes past
// `rows` are zero.
template <class Element, class Put>
HR_INLINE void for_each_column(Source<Element> block, int64_t rows, int64_t columns, Put put) {
  Vec square[kLanes];
  if (rows == kLanes && columns == kLanes) {
    HR_UNROLL
    for (int row = 0; row < kLanes; ++row) square[row] = block.get(row, 0);
    transpose_square(square);
    HR_UNROLL
    for (int column = 0; column < kLanes; ++column) put(column, square[column]);
    return;
  }
  HR_UNROLL
  for (int row = 0; row < kLanes; ++row)
    square[row] = row < rows ? block.get(row, 0, columns) : Vec{};
  transpose_square(square);
  HR_UNROLL
  for (int column = 0; column < kLanes; ++column) {
    if (column < columns) put(column, square[column]);
  }
}

// These two are not inlined, or the loops around them would keep a pointer to each row, in memory.
template <class Element>
[[gnu::noinline]] void transpose_whole(const Element* from, int64_t from_stride, float scale,
                                       float* to, int64_t to_stride) {
  for_each_column(Source<Element>{from, from_stride, scale}, kLanes, kLanes, [&](int, Vec value) {
    store(to, value);
    to += to_stride;
  });
}

template <class Element>
[[gnu::noinline]] void transpose_part(const Source<Element>& source, float* to, int64_t to_stride,
                                      int64_t rows, int64_t columns) {
  Source<Element> next = source;
  Vec square[kLanes];
  HR_UNROLL
  for (int row = 0; row < kLanes; ++row) {  // The last row stands in for those past it.
    square[row] = next.get(0, 0, columns);
    next.data += row + 1 < rows ? next.stride : 0;
  }
  transpose_square(square);
  HR_UNROLL
  for (int column = 0; column < kLanes; ++column, to += to_stride) {
    if (column == columns) return;
    store(to, square[column], rows);
  }
}

template <class Element>
void transpose_from(Source<Element> source, float* to, int64_t to_stride, int64_t rows,
                    int64_t columns) {
  // The side with the longer stride is the one that lies far from the core, and whose rows collide
  // in the cache. So the squares follow its rows.
  const int64_t height = source.stride > to_stride ? kLanes : 64;
  for (int64_t band = 0; band < rows; band += height) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      for (int64_t row = band; row < smaller(band + height, rows); row += kLanes) {
        const Source<Element> block = source.from(row, column);
        float* const corner = to + column * to_stride + row;
        if (row + kLanes <= rows && column + kLanes <= columns) {
          transpose_whole(block.data, block.stride, block.scale, corner, to_stride);
        } else {
          transpose_part(block, corner, to_stride, smaller(kLanes, rows - row),
                         smaller(kLanes, columns - column));
        }
      }
    }
  }
}

void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  transpose_from(Source<float>{from, from_stride}, to, to_stride, rows, columns);
}

}  // namespace
}  // namespace hr::cpu
