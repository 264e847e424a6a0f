// Packing b into panels, and multiplying rows of a by one of them.
#pragma once

#include "kernels/cpu/simd/elementwise.hpp"
#include "kernels/cpu/simd/microkernel.hpp"
#include "kernels/cpu/simd/transpose.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {
namespace {

// Of the part of a panel that is multiplied at a time.
constexpr int64_t kMostDepth = kLanes == 16 ? 512 : 256;

HR_INLINE int64_t parts_of(int64_t size, int64_t unit) { return (size + unit - 1) / unit; }

// The size, a multiple of `unit` and at most `most`, that cuts `size` into the fewest equal blocks.
HR_INLINE int64_t block_size(int64_t size, int64_t most, int64_t unit) {
  return parts_of(parts_of(size, parts_of(size, most / unit * unit)), unit) * unit;
}

// Stores the sums of the rows from `first_row` on. The last vector of each has `lanes`. Of the
// activations it does relu. Each size of strip must round alike, since threads cut the strips.
template <int Rows, int Vectors>
HR_INLINE void put(const Epilogue& epilogue, int64_t first_row, Vec (&sums)[Rows][Vectors],
                   int64_t lanes) {
  const int64_t stride = epilogue.stride;
  float* const c = epilogue.c + first_row * stride;
  const auto width = [&](int v) { return v + 1 < Vectors ? kLanes : lanes; };
  const auto add = [&](Vec& sum, const float* place, int v) { sum += load(place, width(v)); };
  if (epilogue.accumulate) {
    const Vec of_c = splat(epilogue.c_scale);
    if (epilogue.product_scale != 1) {
      for_each_sum(sums, [&](Vec& sum, int, int) { sum = unfused(sum * epilogue.product_scale); });
    }
    for_each_place(sums, c, stride, [&](Vec& sum, const float* place, int v) {
      sum = add_product(sum, load(place, width(v)), of_c);
    });
  }
  const auto with_each = [&](const float* values, auto combine) {
    if (values == nullptr) return;
    if (epilogue.by_rows) {
      for_each_sum(sums,
                   [&](Vec& sum, int row, int) { combine(sum, splat(values[first_row + row])); });
    } else {
      for_each_sum(
          sums, [&](Vec& sum, int, int v) { combine(sum, load(values + v * kLanes, width(v))); });
    }
  };
  with_each(epilogue.scale, [](Vec& sum, Vec scale) { sum = unfused(sum * scale); });
  with_each(epilogue.bias, [](Vec& sum, Vec bias) { sum += bias; });
  if (epilogue.residual != nullptr) {
    for_each_place(sums, epilogue.residual + first_row * stride, stride, add);
  }
  if (epilogue.activation.kind == Unary::relu) {
    for_each_sum(sums, [](Vec& sum, int, int) { sum = unary_value<Math>(Unary::relu, 0, sum); });
  }
  for_each_place(sums, c, stride,
                 [&](Vec& sum, float* place, int v) { store(place, sum, width(v)); });
}

HR_INLINE void put(const Epilogue& epilogue, int64_t row, int64_t column, Vec sum, int64_t lanes) {
  Vec sums[1][1] = {{sum}};
  put(offset_by(epilogue, 0, column), row, sums, lanes);
}

// The activations that are too long to inline, on what `put` has left in the cache.
HR_INLINE void activate(const Epilogue& epilogue, int64_t rows, int64_t columns) {
  if (epilogue.activation.kind == Unary::identity || epilogue.activation.kind == Unary::relu)
    return;
  for (float* row = epilogue.c; rows > 0; --rows, row += epilogue.stride) {
    unary(epilogue.activation, row, row, columns);
  }
}

// The strips of a block share the fetching of the panel that comes next, at an even pace. With
// nothing to fetch they stand still, which costs less than a branch.
struct Lookahead {
  explicit Lookahead(const PanelProduct& block) : next(block.panel) {
    const int64_t strips = parts_of(block.rows, kTileRows);
    // A lone strip is bound by memory already, and has nothing to hide a fetch behind.
    if (block.upcoming == nullptr || strips < 2) return;
    next = block.upcoming;
    step = smaller(parts_of(kTurn, strips * kFetches), kLineFloats);
  }

  const float* next;
  int64_t step = 0;
};

// The rows [row, end) of a block, in strips of `Rows`.
template <int Rows, int Vectors>
HR_STRIP_LOOP void multiply_strips(const PanelProduct& block, int64_t row, int64_t end,
                                   Lookahead& lookahead) {
  const Epilogue& epilogue = block.epilogue;
  for (; row < end; row += Rows) {
    Vec sums[Rows][Vectors] = {};
    const auto prefetch = [](Vec&, const float* place, int v) {
      if (v * kLanes % kLineFloats == 0) __builtin_prefetch(place, 1);
    };
    for_each_place(sums, epilogue.c + row * epilogue.stride, epilogue.stride, prefetch);
    if (epilogue.residual != nullptr) {
      for_each_place(sums, epilogue.residual + row * epilogue.stride, epilogue.stride, prefetch);
    }
    multiply_add({block.a + row * block.a_stride, block.a_stride, block.panel, block.depth,
                  lookahead.next, lookahead.step},
                 sums);
    lookahead.next += lookahead.step * kFetches * (block.depth / kUnroll);
    if (block.columns == Vectors * kLanes) {
      put(epilogue, row, sums, kLanes);
    } else {
      put(epilogue, row, sums, block.columns % kLanes);
    }
  }
}

// For a depth of at most kMostDepth.
void multiply_block(const PanelProduct& block) {
  Lookahead lookahead(block);
  for_each_run_of_strips(block.rows, block.columns,
                         [&]<int Rows, int Vectors>(int64_t row, int64_t end) {
                           multiply_strips<Rows, Vectors>(block, row, end, lookahead);
                         });
  activate(block.epilogue, block.rows, block.columns);
}

// `step` of the depth at a time.
void multiply_in_pieces(const PanelProduct& product, int64_t step) {
  for (int64_t k = 0; k < product.depth; k += step) {
    const bool last = k + step >= product.depth;
    PanelProduct block = product;
    block.depth = smaller(step, product.depth - k);
    block.a += k;
    block.panel += k * kTileColumns;
    block.upcoming = last ? product.upcoming : block.panel + step * kTileColumns;
    block.epilogue = for_depth_block(product.epilogue, k == 0, last);
    multiply_block(block);
  }
}

void multiply_panel(const PanelProduct& product) {
  if (product.depth <= kMostDepth) return multiply_block(product);
  multiply_in_pieces(product, block_size(product.depth, kMostDepth, kLineFloats));
}

// One row has too few sums to hide the latency of an addition, so the steps take turns on several.
[[gnu::flatten]] void multiply_row(const PanelProduct& product) {
  constexpr int kSets = 8 / kTileVectors;
  with_size<kTileVectors>(parts_of(product.columns, kLanes), [&]<int Vectors> {
    Vec sums[kSets][1][Vectors] = {};
    const auto step = [&](int64_t k, int set) {
      multiply_step({product.a + k, 0}, 0, product.panel + k * kTileColumns, sums[set]);
    };
    int64_t k = 0;
    for (; k + kSets <= product.depth; k += kSets) {
      HR_UNROLL
      for (int set = 0; set < kSets; ++set) step(k + set, set);
    }
    for (; k < product.depth; ++k) step(k, 0);
    HR_UNROLL
    for (int set = 1; set < kSets; ++set) {
      for_each_sum(sums[0], [&](Vec& sum, int row, int v) { sum += sums[set][row][v]; });
    }
    put(product.epilogue, 0, sums[0], product.columns - (Vectors - 1) * int64_t{kLanes});
  });
  activate(product.epilogue, 1, product.columns);
}

template <class Element>
void copy_to_panels(Source<Element> b, int64_t depth, int64_t columns, float* panels) {
  const int64_t whole = columns / kTileColumns * kTileColumns;
  for (int64_t k = 0; k < depth; ++k) {
    float* to = panels + k * kTileColumns;
    for (int64_t column = 0; column < whole; column += kTileColumns) {
      HR_UNROLL
      for (int v = 0; v < kTileColumns; v += kLanes)
        store(to + column * depth + v, b.get(k, column + v));
    }
    for_each_vector(0, columns - whole, [&](int64_t v, int64_t n) {
      store(to + whole * depth + v, b.get(k, whole + v, n));
    });
  }
}

template <class Element>
void transpose_to_panels(Source<Element> b, int64_t depth, int64_t columns, float* panels) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    float* to = panels + column / kTileColumns * kTileColumns * depth + column % kTileColumns;
    for (int64_t k = 0; k < depth; k += kLanes, to += int64_t{kLanes} * kTileColumns) {
      for_each_column(
          b.from(column, k), smaller(kLanes, columns - column), smaller(kLanes, depth - k),
          [to](int64_t offset, Vec value) { store(to + offset * kTileColumns, value); });
    }
  }
}

void pack_panels(const MatrixOperand& b, int64_t depth, int64_t columns, float* panels) {
  with_source(b, [&](auto source) {
    if (b.transposed) return transpose_to_panels(source, depth, columns, panels);
    copy_to_panels(source, depth, columns, panels);
  });
}

}  // namespace
}  // namespace hr::cpu
