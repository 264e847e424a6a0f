// The tiles of scores that both passes of attention make.
//
// A tile is (steps, kBlockQueries), so each lane of a vector belongs to one query. A softmax then
// never combines lanes, and keys and values are broadcast from where they lie. Only a block's
// queries and results are transposed, to and from *columns*: (features, kBlockQueries).
#pragma once

#include "kernels/cpu/attention_routines.hpp"
#include "kernels/cpu/simd/math.hpp"
#include "kernels/cpu/simd/random.hpp"
#include "kernels/cpu/simd/small_product.hpp"

namespace hr::cpu {
namespace {

constexpr int64_t kTileFloats = kTileSteps * kBlockQueries;

HR_INLINE int64_t in_whole_vectors(int64_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

// Takes `count` floats from the front of scratch memory.
HR_INLINE float* carve(float*& scratch, int64_t count) { return (scratch += count) - count; }

// Up to kBlockQueries queries of one head.
struct QueryBlock {
  QueryBlock(const Attention& of, int64_t head_index, int64_t block)
      : attention(of),
        seen(visibility_of(of, head_index)),
        head(head_index),
        first(block * kBlockQueries),
        count(smaller(of.queries - first, kBlockQueries)),
        width(in_whole_vectors(count)),
        steps(steps_seen(seen, first + count - 1)),
        query(matrix(of.query) + first * of.query.row_stride),
        key(matrix(of.key)),
        value(matrix(of.value)) {}

  const float* matrix(const HeadMatrices& matrices) const {
    return matrices.data.as<float>() + offset_of(attention, matrices, head);
  }

  // Of its first row in a result with so many features.
  int64_t offset_in_result(int64_t features) const {
    return result_offset(attention, head, attention.queries, features) +
           first * attention.interleaved * features;
  }

  int64_t offset_in_normalizers() const { return 2 * head * attention.queries + first; }

  const Attention& attention;
  Visibility seen;
  int64_t head;
  int64_t first;
  int64_t count;
  int64_t width;  // With the lanes that no query has.
  int64_t steps;  // Those that any of the queries sees.
  const float* query;
  const float* key;
  const float* value;
};

// A run of steps.
struct Run {
  int64_t first;
  int64_t count;
};

// Calls body(index, lane) for each vector of some rows of a tile, or of columns.
template <class Body>
HR_INLINE void for_each_in_tile(const QueryBlock& block, int64_t rows, Body body) {
  for (int64_t lane = 0, width = block.width; lane < width; lane += kLanes) {
    for (int64_t row = 0; row < rows; ++row) body(row * kBlockQueries + lane, lane);
  }
}

// Transposes the block's rows, of `length` elements. Calls get(query, offset, lanes) for their
// vectors, and put(index, vector) for those of the columns. Lanes that no query has are zero.
template <class Get, class Put>
HR_INLINE void transpose_rows(const QueryBlock& block, int64_t length, Get get, Put put) {
  for (int64_t lane = 0, count = block.count; lane < count; lane += kLanes) {
    for (int64_t offset = 0; offset < length; offset += kLanes) {
      const int64_t lanes = smaller(length - offset, kLanes);
      Vec square[kLanes];
      HR_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        square[i] = lane + i < count ? get(lane + i, offset, lanes) : Vec{};
      }
      transpose_square(square);
      HR_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        if (i < lanes) put((offset + i) * kBlockQueries + lane, square[i]);
      }
    }
  }
}

void rows_to_columns(const QueryBlock& block, const float* rows, int64_t stride, int64_t length,
                     float scale, float* columns) {
  transpose_rows(
      block, length,
      [=](int64_t query, int64_t offset, int64_t lanes)
          HR_INLINED { return load(rows + query * stride + offset, lanes); },
      [=](int64_t index, Vec vector) HR_INLINED { store(columns + index, vector * scale); });
}

// Each query's row is multiplied by its factor. A factor of 0 clears it, whatever it held.
void columns_to_rows(const QueryBlock& block, const float* columns, int64_t length,
                     const float* factors, float* rows, int64_t stride, bool accumulate) {
  for (int64_t lane = 0, count = block.count; lane < count; lane += kLanes) {
    const Vec factor = load(factors + lane);
    for (int64_t offset = 0; offset < length; offset += kLanes) {
      const int64_t lanes = smaller(length - offset, kLanes);
      Vec square[kLanes];
      HR_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        const Vec column = i < lanes ? load(columns + (offset + i) * kBlockQueries + lane) : Vec{};
        square[i] = factor == 0.0F ? Vec{} : column * factor;
      }
      transpose_square(square);
      float* to = rows + lane * stride + offset;
      HR_UNROLL
      for (int i = 0; i < kLanes; ++i, to += stride) {
        if (lane + i < count)
          store(to, accumulate ? square[i] + load(to, lanes) : square[i], lanes);
      }
    }
  }
}

// As bias_at, for `lanes` steps.
HR_INLINE Vec load_bias(const QueryBlock& block, int64_t query, int64_t step, int64_t lanes) {
  const Attention& attention = block.attention;
  if (attention.mask_step_stride == 0) return splat(bias_at(attention, block.seen, query, 0));
  const std::byte* const mask = attention.mask.data.address;
  const int64_t index = block.seen.mask_offset + query * attention.mask.row_stride + step;
  if (attention.mask.data.dtype == DType::float32) {
    return load(reinterpret_cast<const float*>(mask) + index, lanes);
  }
  return load(reinterpret_cast<const uint8_t*>(mask) + index, lanes) != 0.0F ? Vec{}
                                                                             : splat(-INFINITY);
}

void add_mask(const QueryBlock& block, Run run, float* scores) {
  const auto add = [=](int64_t index, Vec bias)
                       HR_INLINED { store(scores + index, load(scores + index) + bias); };
  if (block.attention.mask.row_stride != 0) {
    const auto get = [&](int64_t query, int64_t offset, int64_t lanes) HR_INLINED {
      return load_bias(block, block.first + query, run.first + offset, lanes);
    };
    return transpose_rows(block, run.count, get, add);
  }
  for (int64_t step = 0; step < run.count; ++step) {
    const float bias = bias_at(block.attention, block.seen, 0, run.first + step);
    if (bias == 0) continue;
    for (int64_t lane = 0; lane < block.width; lane += kLanes) {
      add(step * kBlockQueries + lane, splat(bias));
    }
  }
}

void hide_later_steps(const QueryBlock& block, Run run, float* scores) {
  for (int64_t step = run.count - 1; step >= 0; --step) {
    const int64_t too_early = run.first + step - block.seen.causal_offset - block.first;
    if (too_early <= 0) break;
    for (int64_t lane = 0; lane < too_early; lane += kLanes) {
      float* const place = scores + step * kBlockQueries + lane;
      store(place, lanes_below(too_early - lane) ? splat(-INFINITY) : load(place));
    }
  }
}

// The scores as the softmax takes them, from the columns of the scaled queries. With a softcap,
// `cap_slopes` gets its derivative, unless it is null.
void score_tile(const QueryBlock& block, Run run, const float* queries, float* scores,
                float* cap_slopes) {
  const Attention& attention = block.attention;
  const int64_t stride = attention.key.row_stride;
  multiply_small({run.count, block.width, attention.features, block.key + run.first * stride,
                  stride, 1, queries, kBlockQueries, scores, kBlockQueries});
  if (const float cap = attention.softcap; cap != 0) {
    for_each_in_tile(block, run.count, [&](int64_t index, int64_t) {
      const Vec ratio = Math::tanh(load(scores + index) / cap);
      store(scores + index, ratio * cap);
      if (cap_slopes != nullptr) store(cap_slopes + index, 1.0F - ratio * ratio);
    });
  }
  if (attention.mask.data.address != nullptr) add_mask(block, run, scores);
  hide_later_steps(block, run, scores);
}

// A tile of what dropout multiplies the weights by.
void draw_dropout(const QueryBlock& block, Run run, float* __restrict factors) {
  const Attention& attention = block.attention;
  const uint64_t key = derive_key(*attention.random_key, attention.random_stream);
  const auto steps = static_cast<uint64_t>(attention.steps);
  const uint64_t first = (block.head * attention.queries + block.first) * steps + run.first;
  const float rate = attention.dropout;
  const float kept = 1 / (1 - rate);
  for (int64_t step = 0; step < run.count; ++step, factors += kBlockQueries) {
    RandomVectors numbers(key, first + step, steps);
    for_each_vector(0, block.width, [&](int64_t query, int64_t n) HR_INLINED {
      store(factors + query, numbers.next() < rate ? Vec{} : splat(kept), n);
    });
  }
}

// x * factor, but a factor of 0 stops even a NaN.
HR_INLINE Vec gated(Vec x, Vec factor) { return factor == 0.0F ? factor : x * factor; }

// Heads lie so far apart from step to step that the processor does not fetch ahead by itself.
HR_INLINE void prefetch_row(const float* row, int64_t features) {
  for (int64_t offset = 0; offset < features; offset += kLineFloats) {
    __builtin_prefetch(row + offset, 0, 2);
  }
}

}  // namespace
}  // namespace hr::cpu
