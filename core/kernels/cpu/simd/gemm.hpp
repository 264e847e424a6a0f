// Matrix products on one thread. A block of a's rows stays in L2, where it lies if it can, while
// packed panels of b pass over it.
#pragma once

#include "kernels/cpu/simd/panel.hpp"
#include "kernels/cpu/simd/small_product.hpp"

namespace hr::cpu {
namespace {

// The parts of the scratch memory: panels of b, a block of a, and results to be transposed.
constexpr int64_t kPanelFloats = 512 << 10;
constexpr int64_t kBlockFloats = 128 << 10;
constexpr int64_t kResultFloats = kGemmScratch - kPanelFloats - kBlockFloats;

// What half of L2, and half of L1, hold on the processors that have this instruction set.
constexpr int64_t kL2Floats = kLanes == 16 ? 104 << 10 : 52 << 10;
constexpr int64_t kL1Floats = 4 << 10;

HR_INLINE Epilogue epilogue_of(const Gemm& gemm) {
  return {.c = gemm.c,
          .stride = gemm.c_row_stride,
          .accumulate = gemm.accumulate,
          .bias = gemm.bias,
          .activation = gemm.activation,
          .product_scale = gemm.product_scale,
          .c_scale = gemm.c_scale,
          .residual = gemm.residual};
}

// Rewrites (rows, depth) of a as floats, with its rows contiguous.
void pack_rows(const MatrixOperand& a, int64_t rows, int64_t depth, float* block, int64_t stride) {
  with_source(a, [&](auto source) {
    // NOLINTNEXTLINE(readability-suspicious-call-argument): the memory's rows are the depth.
    if (a.transposed) return transpose_from(source, block, stride, depth, rows);
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(0, depth, [&](int64_t k, int64_t n) {
        store(block + row * stride + k, source.get(row, k, n));
      });
    }
  });
}

// How a product is cut to fit the caches.
struct Blocking {
  Blocking(const Gemm& product, bool packs_b)
      : depth(block_size(product.k > 0 ? product.k : 1, kMostDepth, kLineFloats)),
        packed_stride(depth | kLineFloats),
        rows(block_size(product.m, kL2Floats / packed_stride, kTileRows)),
        all_rows(rows >= product.m) {
    // Panels that are packed for one use need not outlive the nearest cache that can hold one.
    const int64_t nearest = depth * kTileColumns <= kL1Floats ? kL1Floats : kL2Floats / 2;
    const int64_t room = all_rows && packs_b ? nearest : kPanelFloats;
    columns = block_size(product.n, room / depth, kTileColumns);
    const bool rows_collide = product.a.row_stride % 1024 == 0 && product.n >= 8 * kTileColumns;
    packs_a = product.a.transposed || product.a.data.dtype != DType::float32 || rows_collide;
  }

  int64_t depth;
  int64_t packed_stride;  // Of a's rows. It is odd in cache lines, so that they use all the sets.
  int64_t rows;
  bool all_rows;
  int64_t columns;
  bool packs_a;
};

// `block` is as wide as all its panels together, which were packed `packed_depth` deep. They are
// `distant` if they are not all in L2.
void multiply_panels(const PanelProduct& block, int64_t packed_depth, bool distant) {
  for (int64_t column = 0; column < block.columns; column += kTileColumns) {
    const int64_t next = column + kTileColumns < block.columns ? column + kTileColumns : 0;
    PanelProduct one = block;
    one.columns = smaller(kTileColumns, block.columns - column);
    one.panel += column * packed_depth;
    one.upcoming = distant ? block.panel + next * packed_depth : nullptr;
    one.epilogue = offset_by(block.epilogue, 0, column);
    multiply_block(one);
  }
}

// Packs b as it goes, if `packed_b` is null.
void gemm_packed(const Gemm& product, const float* packed_b, float* scratch) {
  const bool packs_b = packed_b == nullptr;
  const Blocking step(product, packs_b);
  const bool distant = !packs_b || !step.all_rows;
  float* const packed_a = scratch + kPanelFloats;
  for (int64_t k = 0; k == 0 || k < product.k; k += step.depth) {
    const int64_t depth = smaller(step.depth, product.k - k);
    const int64_t packed_depth = packs_b ? depth : product.k;
    const Epilogue epilogue = for_depth_block(epilogue_of(product), k == 0, k + depth == product.k);
    for (int64_t column = 0; column < product.n; column += step.columns) {
      const int64_t columns = smaller(step.columns, product.n - column);
      if (packs_b) pack_panels(from_element(product.b, k, column), depth, columns, scratch);
      const float* panels = packs_b ? scratch : packed_b + column * product.k + k * kTileColumns;
      for (int64_t row = 0; row < product.m; row += step.rows) {
        const int64_t rows = smaller(step.rows, product.m - row);
        const MatrixOperand a = from_element(product.a, row, k);
        if (step.packs_a && (column == 0 || !step.all_rows))
          pack_rows(a, rows, depth, packed_a, step.packed_stride);
        multiply_panels({.rows = rows,
                         .columns = columns,
                         .depth = depth,
                         .a = step.packs_a ? packed_a : a.data.as<float>(),
                         .a_stride = step.packs_a ? step.packed_stride : a.row_stride,
                         .panel = panels,
                         .epilogue = offset_by(epilogue, row, column)},
                        packed_depth, distant);
      }
    }
  }
}

// How many long streams the hardware fetches ahead in best: measured on Zen 5, and on Zen 3.
constexpr int kStreams = kLanes == 16 ? 2 : 6;

// One row waits for memory, which delivers most when the hardware fetches ahead in several long
// streams. So a tile takes its panels from places far apart, and the next tile goes on from each.
void multiply_row_by_panels(const Gemm& product, const float* packed_b) {
  const float* const a = product.a.data.as<float>();
  const int64_t apart = parts_of(parts_of(product.n, kTileColumns), kStreams) * kTileColumns;
  const int64_t stride = apart * product.k;
  for (int64_t first = 0; first < apart; first += kTileColumns) {
    with_size<kStreams>(parts_of(product.n - first, apart), [&]<int Panels> {
      Vec sums[Panels][kTileVectors] = {};
      const float* b = packed_b + first * product.k;
      for (int64_t k = 0; k < product.k; ++k, b += kTileColumns) {
        for_each_sum(sums, [&](Vec& sum, int panel, int v) HR_INLINED {
          sum = add_product(sum, splat(a[k]), load(b + panel * stride + v * kLanes));
        });
      }
      // The last panel's vectors past the matrix were never packed, and their sums are dropped.
      for_each_sum(sums, [&](Vec sum, int panel, int v) HR_INLINED {
        const int64_t column = first + panel * apart + v * kLanes;
        if (column < product.n)
          put(epilogue_of(product), 0, column, sum, smaller(kLanes, product.n - column));
      });
    });
  }
  activate(epilogue_of(product), 1, product.n);
}

// Few rows take little longer to multiply than their weights take to arrive from memory. So the
// panels are read strictly in order, in pieces that stay in L1, each while the next is fetched.
void gemm_few_rows(const Gemm& product, const float* packed_b) {
  if (product.m == 1) return multiply_row_by_panels(product, packed_b);
  constexpr int64_t kPieceFloats = kLanes == 16 ? 8 << 10 : 4 << 10;
  const int64_t step = block_size(product.k, kPieceFloats / kTileColumns, kLineFloats);
  for (int64_t column = 0; column < product.n; column += kTileColumns) {
    const PanelProduct whole{.rows = product.m,
                             .columns = smaller(kTileColumns, product.n - column),
                             .depth = product.k,
                             .a = product.a.data.as<float>(),
                             .a_stride = product.a.row_stride,
                             .panel = packed_b + column * product.k,
                             .upcoming = packed_b + (column + kTileColumns) * product.k,
                             .epilogue = offset_by(epilogue_of(product), 0, column)};
    multiply_in_pieces(whole, step);
  }
}

void gemm(const Gemm& product, float* scratch) { gemm_packed(product, nullptr, scratch); }

HR_INLINE MatrixOperand flipped(MatrixOperand matrix) {
  matrix.transposed = !matrix.transposed;
  return matrix;
}

// Computes blocks of the transposed product in scratch memory, and transposes them into c.
void gemm_by_columns(const Gemm& product, float* scratch) {
  float* const block = scratch + kPanelFloats + kBlockFloats;
  const int64_t row_step = block_size(product.m, 4 * kTileColumns, kLanes);
  const int64_t column_step = block_size(product.n, kResultFloats / row_step, kTileRows * kLanes);
  for (int64_t row = 0; row < product.m; row += row_step) {
    for (int64_t column = 0; column < product.n; column += column_step) {
      const int64_t rows = smaller(row_step, product.m - row);
      const int64_t columns = smaller(column_step, product.n - column);
      gemm({.m = columns,
            .n = rows,
            .k = product.k,
            .a = flipped(from_element(product.b, 0, column)),
            .b = flipped(from_element(product.a, row, 0)),
            .c = block,
            .c_row_stride = row_step},
           scratch);
      const Epilogue epilogue = offset_by(epilogue_of(product), row, column);
      for (int64_t i = 0; i < rows; i += kLanes) {
        const int64_t height = smaller(kLanes, rows - i);
        for (int64_t j = 0; j < columns; j += kLanes) {
          const int64_t width = smaller(kLanes, columns - j);
          for_each_column(Source<float>{block, row_step}.from(j, i), width, height,
                          [&](int offset, Vec sum) { put(epilogue, i + offset, j, sum, width); });
        }
        activate(offset_by(epilogue, i, 0), height, columns);
      }
    }
  }
}

// Reads b's rows where they lie, so it packs only a transposed b or the last, partial vectors. A
// deep b is taken a few rows at a time, which the hardware can then fetch ahead in.
void gemm_in_place(const Gemm& product, float* scratch) {
  constexpr int64_t kShallow = 128;
  const int64_t step = product.k <= kShallow ? kShallow : 8;
  const int64_t in_place = product.b.transposed ? 0 : product.n / kLanes * kLanes;
  const MatrixOperand& a = product.a;
  for (int64_t k = 0; k < product.k; k += step) {
    SmallProduct part{.rows = product.m,
                      .columns = in_place,
                      .depth = smaller(step, product.k - k),
                      .a = from_element(a, 0, k).data.as<float>(),
                      .a_row_stride = a.transposed ? 1 : a.row_stride,
                      .a_depth_stride = a.transposed ? a.row_stride : 1,
                      .b = from_element(product.b, k, 0).data.as<float>(),
                      .b_stride = product.b.row_stride,
                      .c = product.c,
                      .c_stride = product.c_row_stride,
                      .accumulate = k > 0};
    multiply_small(part);
    part.b = scratch;
    part.b_stride = kTileColumns;
    for (int64_t column = in_place; column < product.n; column += kTileColumns) {
      part.columns = smaller(kTileColumns, product.n - column);
      part.c = product.c.as<float>() + column;
      pack_panels(from_element(product.b, k, column), part.depth, part.columns, scratch);
      multiply_small(part);
    }
  }
}

constexpr int kDotRows = HR_REGISTERS / 8;
constexpr int kDotColumns = 6;
static_assert(kStreams <= kDotColumns);

// The columns of a tile are `apart`, so that each is a long stream, as in multiply_row_by_panels.
template <int Rows, int Columns>
[[gnu::noinline]] void dot_tile(const Gemm& product, int64_t row, int64_t column, int64_t apart) {
  const int64_t a_stride = product.a.row_stride;
  const int64_t b_stride = apart * product.b.row_stride;
  const float* a = product.a.data.as<float>() + row * a_stride;
  const float* b = product.b.data.as<float>() + column * product.b.row_stride;
  Vec sums[Rows][Columns] = {};
  for_each_vector(0, product.k, [&](int64_t k, int64_t n) HR_INLINED {
    Vec of_a[Rows];
    HR_UNROLL
    for (int i = 0; i < Rows; ++i) of_a[i] = load(a + i * a_stride + k, n);
    HR_UNROLL
    for (int j = 0; j < Columns; ++j) {
      const Vec of_b = load(b + j * b_stride + k, n);
      HR_UNROLL
      for (int i = 0; i < Rows; ++i) sums[i][j] = add_product(sums[i][j], of_a[i], of_b);
    }
  });
  for_each_sum(sums, [&](Vec sum, int i, int j) HR_INLINED {
    put(epilogue_of(product), row + i, column + j * apart, splat(sum_of_lanes(sum)), 1);
  });
}

void gemm_by_dots(const Gemm& product, float* /*scratch*/) {
  const int64_t apart = parts_of(product.n, product.m == 1 ? kStreams : kDotColumns);
  for (int64_t column = 0; column < apart; ++column) {
    for (int64_t row = 0; row < product.m; row += kDotRows) {
      with_size<kDotRows>(product.m - row, [&]<int Rows> {
        with_size<kDotColumns>(parts_of(product.n - column, apart), [&]<int Columns> {
          dot_tile<Rows, Columns>(product, row, column, apart);
        });
      });
    }
  }
  activate(epilogue_of(product), product.m, product.n);
}

}  // namespace
}  // namespace hr::cpu
