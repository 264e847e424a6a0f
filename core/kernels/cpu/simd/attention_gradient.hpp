// Attention's backward pass. It makes each tile of weights again, from the saved normalizers.
#pragma once

#include "kernels/cpu/simd/attention_tiles.hpp"

namespace hr::cpu {
namespace {

void clear_rows(float* rows, int64_t count, int64_t length, int64_t stride) {
  for (int64_t row = 0; row < count; ++row, rows += stride) {
    for_each_vector(0, length, [=](int64_t at, int64_t lanes) { store(rows + at, Vec{}, lanes); });
  }
}

// One block of queries, on its way through runs of steps.
class BlockGradient {
 public:
  BlockGradient(const QueryBlock& block, const AttentionGradient& gradient, float* scratch)
      : block_(block),
        attention_(block.attention),
        gradient_(gradient),
        features_(attention_.features),
        value_features_(attention_.value_features),
        weights_(carve(scratch, kTileFloats)),
        dscores_(carve(scratch, kTileFloats)),
        query_columns_(carve(scratch, features_ * kBlockQueries)),
        dy_columns_(carve(scratch, value_features_ * kBlockQueries)),
        dquery_columns_(carve(scratch, features_ * kBlockQueries)),
        query_rows_(carve(scratch, in_whole_vectors(features_) * kBlockQueries)),
        dy_rows_(carve(scratch, in_whole_vectors(value_features_) * kBlockQueries)),
        kept_(carve(scratch, kTileFloats)),
        cap_slopes_(carve(scratch, kTileFloats)) {
    const float* const normalizers = gradient.normalizers + block.offset_in_normalizers();
    for_each_vector(0, block.count, [&](int64_t lane, int64_t lanes) {
      store(maximum_ + lane, load(normalizers + lane, lanes));
      store(factor_ + lane, load(normalizers + attention_.queries + lane, lanes));
    });
    const int64_t offset = block.offset_in_result(value_features_);
    const int64_t stride = attention_.interleaved * value_features_;
    take(block.query, attention_.query.row_stride, features_, attention_.scale, query_rows_,
         query_columns_);
    take(gradient.dy + offset, stride, value_features_, 1, dy_rows_, dy_columns_);
    if (block.steps > kTileSteps) find_mean_slopes_from(gradient.y + offset, stride, scratch);
  }

  // `dkey` and `dvalue` are the head's.
  void add_run(Run run, int64_t next_step, float* dkey, float* dvalue) {
    const int64_t key_stride = attention_.key.row_stride;
    const int64_t value_stride = attention_.value.row_stride;
    score_tile(block_, run, query_columns_, weights_, cap_slopes_);
    multiply_small({run.count, block_.width, value_features_,
                    block_.value + run.first * value_stride, value_stride, 1, dy_columns_,
                    kBlockQueries, dscores_, kBlockQueries});
    if (attention_.dropout > 0) draw_dropout(block_, run, kept_);
    if (block_.steps <= kTileSteps) find_mean_slopes_in(run);
    differentiate_softmax(run, next_step);
    if (gradient_.dmask != nullptr) give_to_mask(run);
    if (attention_.softcap != 0) {
      for_each_in_tile(block_, run.count, [&](int64_t index, int64_t) {
        store(dscores_ + index, gated(load(cap_slopes_ + index), load(dscores_ + index)));
      });
    }
    add_to_steps(run, weights_, dy_rows_, value_features_, dvalue);
    add_to_steps(run, dscores_, query_rows_, features_, dkey);
    multiply_small({features_, block_.width, run.count, block_.key + run.first * key_stride, 1,
                    key_stride, dscores_, kBlockQueries, dquery_columns_, kBlockQueries, begun_});
    begun_ = true;
  }

  void finish(bool accumulate) {
    for (int64_t lane = 0; lane < block_.width; lane += kLanes) {
      const Vec scale = splat(begun_ ? attention_.scale : 0);
      store(factor_ + lane, load(factor_ + lane) == 0.0F ? Vec{} : scale);
    }
    columns_to_rows(block_, dquery_columns_, features_, factor_,
                    gradient_.dquery + block_.offset_in_result(features_),
                    attention_.interleaved * features_, accumulate);
  }

 private:
  // Copies an operand as padded rows and as columns. A query that sees nothing gets zeros.
  void take(const float* from, int64_t stride, int64_t length, float scale, float* rows,
            float* columns) const {
    const int64_t padded = in_whole_vectors(length);
    for (int64_t query = 0; query < block_.count; ++query) {
      const bool blind = factor_[query] == 0;
      for_each_vector(0, length, [&](int64_t at, int64_t lanes) {
        const Vec x = load(from + query * stride + at, lanes);
        store(rows + query * padded + at, blind ? Vec{} : x * scale);
      });
    }
    rows_to_columns(block_, rows, padded, length, 1, columns);
  }

  // A mean slope is y . dy, which is known before any tile is. It is summed as the slopes will be,
  // so that the two cancel if one weight is 1.
  void find_mean_slopes_from(const float* y, int64_t stride, float* y_columns) {
    rows_to_columns(block_, y, stride, value_features_, 1, y_columns);
    for (int64_t lane = 0; lane < block_.width; lane += kLanes) {
      Vec sum{};
      for (int64_t at = lane; at < value_features_ * kBlockQueries; at += kBlockQueries) {
        sum = add_product(sum, load(y_columns + at), load(dy_columns_ + at));
      }
      store(mean_slope_ + lane, sum);
    }
  }

  // If one tile has all the steps, its own slopes give the means, which then share their rounding.
  void find_mean_slopes_in(Run run) {
    for (int64_t lane = 0; lane < block_.width; lane += kLanes) {
      Vec sum{};
      for (int64_t at = lane; at < run.count * kBlockQueries; at += kBlockQueries) {
        sum += gated(slope_at(at), weight_at(at, lane));
      }
      store(mean_slope_ + lane, sum);
    }
  }

  // While the tiles hold the scores, and the gradients of the weights after dropout: a weight, and
  // its *slope*, which is its gradient before dropout.
  HR_INLINE Vec weight_at(int64_t index, int64_t lane) const {
    return Math::exp(load(weights_ + index) - load(maximum_ + lane)) * load(factor_ + lane);
  }

  HR_INLINE Vec slope_at(int64_t index) const {
    return after_dropout(load(dscores_ + index), index);
  }

  HR_INLINE Vec after_dropout(Vec x, int64_t index) const {
    return attention_.dropout > 0 ? gated(x, load(kept_ + index)) : x;
  }

  // From the scores and the gradients of the weights after dropout, to those weights and the
  // gradients of the scores.
  void differentiate_softmax(Run run, int64_t next_step) const {
    const int64_t width = block_.width;
    for (int64_t step = 0; step < run.count; ++step) {
      if (const int64_t next = next_step + step; next < block_.steps) {
        prefetch_row(block_.key + next * attention_.key.row_stride, features_);
        prefetch_row(block_.value + next * attention_.value.row_stride, value_features_);
      }
      for (int64_t lane = 0; lane < width; lane += kLanes) {
        const int64_t index = step * kBlockQueries + lane;
        const Vec weight = weight_at(index, lane);
        const Vec dscore = gated(slope_at(index) - load(mean_slope_ + lane), weight);
        store(weights_ + index, after_dropout(weight, index));
        store(dscores_ + index, dscore);
      }
    }
  }

  void give_to_mask(Run run) const {
    float ones[kBlockQueries];
    for (float& one : ones) one = 1;
    const int64_t row = block_.head * attention_.queries + block_.first;
    columns_to_rows(block_, dscores_, run.count, ones,
                    gradient_.dmask + row * attention_.steps + run.first, attention_.steps, false);
  }

  // total (steps, length) += tile (steps, queries) rows (queries, length).
  void add_to_steps(Run run, const float* tile, const float* rows, int64_t length,
                    float* total) const {
    const int64_t stride = attention_.interleaved * length;
    multiply_small({run.count, length, block_.count, tile, kBlockQueries, 1, rows,
                    in_whole_vectors(length), total + run.first * stride, stride, true});
  }

  const QueryBlock& block_;
  const Attention& attention_;
  const AttentionGradient& gradient_;
  int64_t features_;
  int64_t value_features_;
  float* weights_;
  float* dscores_;
  float* query_columns_;  // The queries are scaled, here and in their rows.
  float* dy_columns_;
  float* dquery_columns_;
  float* query_rows_;
  float* dy_rows_;
  float* kept_;
  float* cap_slopes_;
  bool begun_ = false;

  // By query. The last is the sum of the weights times their slopes.
  float maximum_[kBlockQueries];
  float factor_[kBlockQueries];
  float mean_slope_[kBlockQueries];
};

void attend_back(const Attention& attention, const AttentionGradient& gradient,
                 const TileShare& share, float* scratch) {
  const int64_t steps = attention.steps;
  const int64_t first_step = share.first_run * kTileSteps;
  const int64_t spacing = share.parts * kTileSteps;
  const auto begin = [&](float* of_heads, int64_t features) {
    float* const rows = of_heads + result_offset(attention, share.head, steps, features);
    const int64_t stride = attention.interleaved * features;
    for (int64_t first = first_step; !share.accumulate && first < steps; first += spacing) {
      clear_rows(rows + first * stride, smaller(steps - first, kTileSteps), features, stride);
    }
    return rows;
  };
  float* const dkey = begin(gradient.dkey, attention.features);
  float* const dvalue = begin(gradient.dvalue, attention.value_features);
  for (int64_t index = share.first_block; index * kBlockQueries < attention.queries;
       index += share.parts) {
    const QueryBlock block(attention, share.head, index);
    if (gradient.dmask != nullptr && !share.accumulate) {
      clear_rows(gradient.dmask + (share.head * attention.queries + block.first) * steps,
                 block.count, steps, steps);
    }
    BlockGradient pass(block, gradient, scratch);
    for (int64_t first = first_step; first < block.steps; first += spacing) {
      pass.add_run({first, smaller(block.steps - first, kTileSteps)}, first + spacing, dkey,
                   dvalue);
    }
    pass.finish(share.accumulate);
  }
}

}  // namespace
}  // namespace hr::cpu
