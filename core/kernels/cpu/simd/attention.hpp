// Attention's forward pass, with an online softmax: each query keeps its largest score so far, and
// rescales its sums whenever that rises.
#pragma once

#include <cfloat>

#include "kernels/cpu/simd/attention_tiles.hpp"

namespace hr::cpu {
namespace {

// It passes over a NaN, which reaches the result through its own weight.
HR_INLINE Vec larger(Vec so_far, Vec next) { return next > so_far ? next : so_far; }

// For each query of a block.
struct OnlineSoftmax {
  // A finite start keeps a hidden score, less the maximum, from being NaN.
  explicit OnlineSoftmax(const QueryBlock& block) {
    for (int64_t lane = 0; lane < block.width; lane += kLanes) {
      store(maximum + lane, splat(-FLT_MAX));
      store(sum + lane, Vec{});
    }
  }

  float maximum[kBlockQueries];
  float sum[kBlockQueries];  // Of exp(score - maximum).
};

// Turns `Vectors` vectors in each row of a tile into exp(score - maximum), and brings the sums and
// the columns of `totals` to the new maximum.
template <int Vectors>
HR_INLINE void exponentiate(const QueryBlock& block, Run run, int64_t lane, float* scores,
                            OnlineSoftmax& softmax, float* totals) {
  const auto for_each = [](auto body) HR_INLINED {
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) body(v, int64_t{v} * kLanes);
  };
  const Attention& attention = block.attention;
  float* const end = scores + lane + run.count * kBlockQueries;
  Vec maximum[Vectors];
  Vec sum[Vectors] = {};
  for_each([&](int v, int64_t at) { maximum[v] = load(softmax.maximum + lane + at); });
  for (const float* row = scores + lane; row != end; row += kBlockQueries) {
    for_each([&](int v, int64_t at) { maximum[v] = larger(maximum[v], load(row + at)); });
  }
  int64_t step = run.first;
  for (float* row = scores + lane; row != end; row += kBlockQueries, ++step) {
    if (lane == 0 && step + kTileSteps < block.steps) {
      prefetch_row(block.key + (step + kTileSteps) * attention.key.row_stride, attention.features);
      prefetch_row(block.value + (step + kTileSteps) * attention.value.row_stride,
                   attention.value_features);
    }
    for_each([&](int v, int64_t at) HR_INLINED {
      const Vec weight = Math::exp(load(row + at) - maximum[v]);
      store(row + at, weight);
      sum[v] += weight;
    });
  }
  Vec decay[Vectors];
  for_each([&](int v, int64_t at) HR_INLINED {
    decay[v] = run.first > 0 ? Math::exp(load(softmax.maximum + lane + at) - maximum[v]) : Vec{};
    store(softmax.maximum + lane + at, maximum[v]);
    store(softmax.sum + lane + at, load(softmax.sum + lane + at) * decay[v] + sum[v]);
  });
  for (int64_t feature = 0; run.first > 0 && feature < attention.value_features; ++feature) {
    float* const row = totals + feature * kBlockQueries + lane;
    for_each([&](int v, int64_t at) { store(row + at, load(row + at) * decay[v]); });
  }
}

void attend_by_tiles(const QueryBlock& block, float* y, float* normalizers, float* scratch) {
  constexpr int kMostVectors = HR_REGISTERS / 8;
  const Attention& attention = block.attention;
  const int64_t features = attention.value_features;
  const int64_t stride = attention.value.row_stride;
  float* const weights = carve(scratch, kTileFloats);
  float* const queries = carve(scratch, attention.features * kBlockQueries);
  float* const totals = carve(scratch, features * kBlockQueries);
  float* const kept = carve(scratch, kTileFloats);
  rows_to_columns(block, block.query, attention.query.row_stride, attention.features,
                  attention.scale, queries);
  OnlineSoftmax softmax(block);
  for (int64_t first = 0; first < block.steps; first += kTileSteps) {
    const Run run{first, smaller(block.steps - first, kTileSteps)};
    score_tile(block, run, queries, weights, nullptr);
    for (int64_t lane = 0; lane < block.width; lane += int64_t{kMostVectors} * kLanes) {
      with_size<kMostVectors>((block.width - lane) / kLanes, [&]<int Vectors> {
        exponentiate<Vectors>(block, run, lane, weights, softmax, totals);
      });
    }
    if (attention.dropout > 0) {
      draw_dropout(block, run, kept);
      for_each_in_tile(block, run.count, [=](int64_t index, int64_t) {
        store(weights + index, gated(load(weights + index), load(kept + index)));
      });
    }
    multiply_small({features, block.width, run.count, block.value + first * stride, 1, stride,
                    weights, kBlockQueries, totals, kBlockQueries, first > 0});
  }
  float* const factors = softmax.sum;
  for (int64_t query = 0; query < block.count; ++query) {
    factors[query] = weight_factor(attention, block.seen, block.first + query, softmax.sum[query]);
  }
  columns_to_rows(block, totals, features, factors, y, attention.interleaved * features, false);
  if (normalizers == nullptr) return;
  normalizers += block.offset_in_normalizers();
  for_each_vector(0, block.count, [&](int64_t lane, int64_t lanes) {
    store(normalizers + lane, load(softmax.maximum + lane), lanes);
    store(normalizers + attention.queries + lane, load(factors + lane), lanes);
  });
}

// ---- Few queries, as in decoding. They would leave a tile's lanes empty, so each has a row of
// scores instead, with the vectors along the steps.

constexpr int64_t kFewQueries = kLanes / 4;
constexpr int64_t kRowSteps = 256;

// Lane j is the dot product of the query and key j, of which there are `count`.
HR_INLINE Vec dot_products(const Attention& attention, const float* query, const float* keys,
                           int64_t count) {
  const int64_t stride = attention.key.row_stride;
  Vec sums[kLanes] = {};
  for_each_vector(0, attention.features, [&](int64_t offset, int64_t lanes) HR_INLINED {
    const Vec scaled = load(query + offset, lanes) * attention.scale;
    const float* key = keys + offset;
    HR_UNROLL
    for (int j = 0; j < kLanes; ++j) {
      sums[j] += scaled * load(key, lanes);
      key = opaque(j + 1 < count ? key + stride : key);
    }
  });
  HR_UNROLL
  for (int half = kLanes / 2; half > 0; half /= 2) {
    HR_UNROLL
    for (int j = 0; j < half; ++j) {
      sums[j] = every_other<1, 0>(sums[2 * j], sums[2 * j + 1], LaneIndices{}) +
                every_other<1, 1>(sums[2 * j], sums[2 * j + 1], LaneIndices{});
    }
  }
  return sums[0];
}

// One query's scores, in whole vectors. Returns the largest of them and `maximum`.
float score_row(const QueryBlock& block, int64_t query, Run run, float maximum, float* scores) {
  const Attention& attention = block.attention;
  const int64_t seen = steps_seen(block.seen, block.first + query);
  Vec largest = splat(maximum);
  for_each_vector(run.first, run.first + run.count, [&](int64_t step, int64_t lanes) HR_INLINED {
    Vec score = dot_products(attention, block.query + query * attention.query.row_stride,
                             block.key + step * attention.key.row_stride, lanes);
    if (const float cap = attention.softcap; cap != 0) score = Math::tanh(score / cap) * cap;
    if (attention.mask.data.address != nullptr) {
      score += load_bias(block, block.first + query, step, lanes);
    }
    score = pad(score, clamp_length(seen - step, lanes), -INFINITY);
    store(scores + step - run.first, score);
    largest = larger(largest, score);
  });
  return across_lanes(largest, larger)[0];
}

void attend_by_rows(const QueryBlock& block, float* y, float* weights) {
  const Attention& attention = block.attention;
  const int64_t features = attention.value_features;
  const int64_t stride = attention.value.row_stride;
  const int64_t y_stride = attention.interleaved * features;
  const auto scale_result = [=](int64_t query, Vec factor, bool clear) {
    for (float *at = y + query * y_stride, *const end = at + features; at != end; at += kLanes) {
      store(at, clear ? Vec{} : load(at) * factor);
    }
  };
  OnlineSoftmax softmax(block);
  for (int64_t first = 0; first < block.steps; first += kRowSteps) {
    const Run run{first, smaller(block.steps - first, kRowSteps)};
    for (int64_t query = 0; query < block.count; ++query) {
      float* const row = weights + query * kRowSteps;
      const float maximum = score_row(block, query, run, softmax.maximum[query], row);
      Vec sum{};
      for (int64_t step = 0; step < run.count; step += kLanes) {
        const Vec weight = Math::exp(load(row + step) - maximum);
        store(row + step, weight);
        sum += weight;
      }
      const Vec decay = Math::exp(splat(softmax.maximum[query] - maximum));
      softmax.maximum[query] = maximum;
      softmax.sum[query] = softmax.sum[query] * decay[0] + sum_of_lanes(sum);
      if (first > 0) scale_result(query, decay, false);
    }
    multiply_small({block.count, features, run.count, weights, kRowSteps, 1,
                    block.value + first * stride, stride, y, y_stride, first > 0});
  }
  for (int64_t query = 0; query < block.count; ++query) {
    const float factor =
        weight_factor(attention, block.seen, block.first + query, softmax.sum[query]);
    scale_result(query, splat(factor), factor == 0);
  }
}

// Training stays with tiles, since the backward pass must round the scores in the same way.
void attend(const Attention& attention, int64_t head, int64_t index, float* y, float* normalizers,
            float* scratch) {
  const QueryBlock block(attention, head, index);
  y += block.offset_in_result(attention.value_features);
  if (block.count <= kFewQueries && attention.value_features % kLanes == 0 &&
      normalizers == nullptr && attention.dropout == 0) {
    return attend_by_rows(block, y, scratch);
  }
  attend_by_tiles(block, y, normalizers, scratch);
}

}  // namespace
}  // namespace hr::cpu
