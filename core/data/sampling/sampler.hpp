#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "data/sampling/row_order.hpp"
#include "tensor/shape.hpp"

namespace hr {

// The fields of hr_feeder_options that decide which rows make up which batch.
struct Sampling {
  int64_t batch_size = 64;
  bool shuffle = false;
  bool drop_last = false;
  int64_t rank = 0;
  int64_t world_size = 1;
  bool pad_shards = true;
  int64_t max_tokens = 0;
  int64_t bucket_batches = 0;
  int64_t chunk_length = 0;
  std::shared_ptr<const RowWeights> weights;

  bool shuffles() const { return shuffle || weights != nullptr; }
  bool by_length() const { return max_tokens > 0 || bucket_batches > 0; }
};

// The rows of one batch.
struct Selection {
  std::vector<int64_t> rows;
  Shape leading;  // The shape that they take: (rows), or (lanes, steps).
  // The position in the epoch's order from which this batch and the next ones draw, or the order's
  // end if they do not follow it.
  int64_t position = 0;
};

// The steps of a row's longest sequence.
using RowLength = std::function<int64_t(int64_t row)>;

// Which rows make up each of one rank's batches in one epoch. It never changes once it is made.
class Sampler {
 public:
  // `length` is needed only for bucketing and token budgets.
  static std::shared_ptr<const Sampler> make(const Sampling& sampling, const Blocks& blocks,
                                             const RowLength& length, uint64_t key);

  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  virtual ~Sampler() = default;

  virtual int64_t batch_count() const = 0;
  virtual void select(int64_t batch, Selection& out) const = 0;
  const RowOrder& order() const { return order_; }

 protected:
  Sampler(const Sampling& sampling, const Blocks& blocks, uint64_t key)
      : sampling_(sampling),
        order_(blocks, sampling.shuffles(), sampling.weights, key),
        row_count_(order_.size()) {}

  // How many of `total` things, dealt to the ranks in turn, this rank gets.
  int64_t share_of(int64_t total) const;

  // The place among `total` things of this rank's `index`-th. Padding starts again at the first.
  int64_t dealt(int64_t index, int64_t total) const;

  Sampling sampling_;
  RowOrder order_;
  int64_t row_count_;  // In the epoch.
};

}  // namespace hr
