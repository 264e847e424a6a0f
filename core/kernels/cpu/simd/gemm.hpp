// Matrix products on one thread. A block of b is packed to stay in L2. A few rows of a at a time
// stay in L1, where they lie, while that block streams past them.
#pragma once

#include "kernels/cpu/simd/elementwise.hpp"
#include "kernels/cpu/simd/microkernel.hpp"
#include "kernels/cpu/simd/transpose.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {
namespace {

constexpr int64_t kMostDepth = 512;
constexpr int64_t kPackedFloats = kLanes == 16 ? 96 << 10 : 48 << 10;
constexpr int64_t kStripFloats = kMostDepth * 8;
constexpr int64_t kResultFloats = kGemmScratch - kPackedFloats - kStripFloats;

HR_INLINE int64_t parts_of(int64_t size, int64_t unit) { return (size + unit - 1) / unit; }

// The size, a multiple of `unit` and at most `most`, that cuts `size` into the fewest equal blocks.
HR_INLINE int64_t block_size(int64_t size, int64_t most, int64_t unit) {
  return parts_of(parts_of(size, parts_of(size, most / unit * unit)), unit) * unit;
}

// Where finished sums go, and what happens to them on the way.
struct Epilogue {
  float* c;
  int64_t stride;
  bool accumulate;
  const float* bias;
  Activation activation;

  static Epilogue of(const Gemm& gemm) {
    return {gemm.c, gemm.c_row_stride, gemm.accumulate, gemm.bias, gemm.activation};
  }

  HR_INLINE Epilogue at(int64_t row, int64_t column) const {
    return {c + row * stride + column, stride, accumulate, bias != nullptr ? bias + column : bias,
            activation};
  }

  HR_INLINE void put(int64_t row, int64_t column, Vec sum, int64_t lanes) const {
    float* to = c + row * stride + column;
    if (accumulate) sum += load(to, lanes);
    if (bias != nullptr) sum += load(bias + column, lanes);
    if (activation.kind == Unary::relu) sum = unary_value<Math>(Unary::relu, 0, sum);
    store(to, sum, lanes);
  }

  // The activations that are too long to inline, on what `put` has left in L1.
  HR_INLINE void finish(int64_t rows, int64_t columns) const {
    if (activation.kind == Unary::identity || activation.kind == Unary::relu) return;
    for (int64_t row = 0; row < rows; ++row)
      unary(activation, c + row * stride, c + row * stride, columns);
  }
};

template <int Rows, int Vectors>
[[gnu::noinline]] void tile(const TileOperands& operands, const Epilogue& destination,
                            int64_t columns) {
  Vec sums[Rows][Vectors] = {};
  HR_UNROLL
  for (int row = 0; row < Rows; ++row) {
    HR_UNROLL
    for (int column = 0; column < Vectors * kLanes; column += 16) {
      __builtin_prefetch(destination.c + row * destination.stride + column, 1);
    }
  }
  multiply_add(operands, sums);
  const Epilogue epilogue = destination;  // A copy, which no store can alias.
  HR_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const int64_t lanes = v + 1 < Vectors ? kLanes : columns - v * kLanes;
    HR_UNROLL
    for (int row = 0; row < Rows; ++row) epilogue.put(row, v * kLanes, sums[row][v], lanes);
  }
}

// The rows of a strip, where `left` remain. Two short strips are faster than a full one and a
// sliver.
HR_INLINE int64_t strip_rows(int64_t left) {
  return left <= kTileRows ? left : (left < 2 * kTileRows ? (left + 1) / 2 : kTileRows);
}

// Rewrites (depth, columns) of b as panels of (depth, kTileColumns), zero-padded to whole vectors.
void pack_panels(const MatrixOperand& b, int64_t first_row, int64_t first_column, int64_t depth,
                 int64_t columns, float* panels) {
  const int64_t stride = b.row_stride;
  const auto packed = [=](int64_t k, int64_t column) {
    return panels + (column / kTileColumns * depth + k) * kTileColumns + column % kTileColumns;
  };
  if (!b.transposed) {
    for (int64_t k = 0; k < depth; ++k) {
      const float* row = b.data + (first_row + k) * stride + first_column;
      for_each_vector(0, columns, [&](int64_t column, int64_t n) {
        store(packed(k, column), load(row + column, n));
      });
    }
    return;
  }
  for (int64_t column = 0; column < columns; column += kLanes) {
    const float* band = b.data + (first_column + column) * stride + first_row;
    for (int64_t k = 0; k < depth; k += kLanes) {
      for_each_column(band + k, stride, smaller(kLanes, columns - column),
                      smaller(kLanes, depth - k), [to = packed(k, column)](int offset, Vec value) {
                        store(to + offset * kTileColumns, value);
                      });
    }
  }
}

// A strip of a. If a is transposed, each step in k is another cache line, and so it is gathered.
HR_INLINE TileOperands strip_of(const MatrixOperand& a, int64_t row, int64_t rows, int64_t first,
                                int64_t depth, float* strip) {
  if (!a.transposed) {
    return {.a = a.data + row * a.row_stride + first,
            .a_row_stride = a.row_stride,
            .a_depth_stride = 1,
            .depth = depth};
  }
  const float* from = a.data + first * a.row_stride + row;
  with_size<kTileRows>(rows, [&]<int Rows> {
    for (int64_t k = 0; k < depth; ++k)
      __builtin_memcpy(strip + k * 8, from + k * a.row_stride, Rows * sizeof(float));
  });
  return {.a = strip, .a_row_stride = 1, .a_depth_stride = 8, .depth = depth};
}

void multiply_strip(TileOperands operands, int64_t rows, const float* panels, int64_t columns,
                    const Epilogue& epilogue) {
  operands.b_stride = kTileColumns;
  for (int64_t column = 0; column < columns; column += kTileColumns) {
    const int64_t width = smaller(kTileColumns, columns - column);
    operands.b = panels + column * operands.depth;
    with_size<kTileRows>(rows, [&]<int Rows> {
      with_size<kTileVectors>(parts_of(width, kLanes), [&]<int Vectors> {
        tile<Rows, Vectors>(operands, epilogue.at(0, column), width);
      });
    });
  }
  epilogue.finish(rows, columns);
}

void gemm(const Gemm& product, float* scratch) {
  const int64_t depth_step = block_size(product.k > 0 ? product.k : 1, kMostDepth, 16);
  const int64_t column_step = block_size(product.n, kPackedFloats / depth_step, kTileColumns);
  float* const panels = scratch;
  float* const strip = scratch + kPackedFloats;
  for (int64_t column = 0; column < product.n; column += column_step) {
    const int64_t columns = smaller(column_step, product.n - column);
    for (int64_t k = 0; k == 0 || k < product.k; k += depth_step) {
      const int64_t depth = smaller(depth_step, product.k - k);
      Epilogue epilogue = Epilogue::of(product);
      epilogue.accumulate |= k > 0;
      if (k + depth < product.k) epilogue = {epilogue.c, epilogue.stride, epilogue.accumulate};
      pack_panels(product.b, k, column, depth, columns, panels);
      for (int64_t row = 0, rows = 0; row < product.m; row += rows) {
        rows = strip_rows(product.m - row);
        multiply_strip(strip_of(product.a, row, rows, k, depth, strip), rows, panels, columns,
                       epilogue.at(row, column));
      }
    }
  }
}

// The operand for the other side of the transposed product, from its row or column `first` on.
HR_INLINE MatrixOperand flipped(const MatrixOperand& matrix, int64_t first,
                                bool first_is_a_memory_row) {
  return {matrix.data + first * (first_is_a_memory_row ? matrix.row_stride : 1), matrix.row_stride,
          !matrix.transposed};
}

// Computes blocks of the transposed product in scratch memory, and transposes them into c.
void gemm_by_columns(const Gemm& product, float* scratch) {
  float* const block = scratch + kPackedFloats + kStripFloats;
  const int64_t row_step = block_size(product.m, 4 * kTileColumns, kLanes);
  const int64_t column_step = block_size(product.n, kResultFloats / row_step, kTileRows * kLanes);
  for (int64_t row = 0; row < product.m; row += row_step) {
    for (int64_t column = 0; column < product.n; column += column_step) {
      const int64_t rows = smaller(row_step, product.m - row);
      const int64_t columns = smaller(column_step, product.n - column);
      gemm({.m = columns,
            .n = rows,
            .k = product.k,
            .a = flipped(product.b, column, product.b.transposed),
            .b = flipped(product.a, row, !product.a.transposed),
            .c = block,
            .c_row_stride = row_step},
           scratch);
      const Epilogue epilogue = Epilogue::of(product).at(row, column);
      for (int64_t i = 0; i < rows; i += kLanes) {
        const int64_t height = smaller(kLanes, rows - i);
        for (int64_t j = 0; j < columns; j += kLanes) {
          const int64_t width = smaller(kLanes, columns - j);
          for_each_column(block + j * row_step + i, row_step, width, height,
                          [&](int offset, Vec sum) { epilogue.put(i + offset, j, sum, width); });
        }
        epilogue.at(i, 0).finish(height, columns);
      }
    }
  }
}

constexpr int kDotRows = HR_REGISTERS / 8;
constexpr int kDotColumns = 4;

template <int Rows, int Columns>
[[gnu::noinline]] void dot_tile(const Gemm& product, int64_t row, int64_t column) {
  const int64_t a_stride = product.a.row_stride;
  const int64_t b_stride = product.b.row_stride;
  const float* a = product.a.data + row * a_stride;
  const float* b = product.b.data + column * b_stride;
  Vec sums[Rows][Columns] = {};
  for_each_vector(0, product.k, [&](int64_t k, int64_t n) __attribute__((always_inline)) {
    Vec of_b[Columns];
    HR_UNROLL
    for (int j = 0; j < Columns; ++j) of_b[j] = load(b + j * b_stride + k, n);
    HR_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Vec of_a = load(a + i * a_stride + k, n);
      HR_UNROLL
      for (int j = 0; j < Columns; ++j) sums[i][j] += of_a * of_b[j];
    }
  });
  HR_UNROLL
  for (int i = 0; i < Rows; ++i) {
    Vec dots{};
    HR_UNROLL
    for (int j = 0; j < Columns; ++j) dots[j] = sum_of_lanes(sums[i][j]);
    Epilogue::of(product).put(row + i, column, dots, Columns);
  }
}

void gemm_by_dots(const Gemm& product, float* /*scratch*/) {
  for (int64_t column = 0; column < product.n; column += kDotColumns) {
    for (int64_t row = 0; row < product.m; row += kDotRows) {
      with_size<kDotRows>(product.m - row, [&]<int Rows> {
        with_size<kDotColumns>(product.n - column,
                               [&]<int Columns> { dot_tile<Rows, Columns>(product, row, column); });
      });
    }
  }
  Epilogue::of(product).finish(product.m, product.n);
}

}  // namespace
}  // namespace hr::cpu
