#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/sampling/permutation.hpp"
#include "data/sampling/row_weights.hpp"

namespace hr {

// How rows lie in a source that can hold only some of them at a time. Rows in memory are one block.
struct Blocks {
  std::vector<int64_t> starts;  // Each block's first row, and then the row count.
  int64_t per_window = 1;
  std::vector<int64_t> ids;  // What the table calls each block, if these are only some of its own.

  int64_t count() const { return std::ssize(starts) - 1; }
  int64_t rows() const { return starts.back(); }
  int64_t block_of(int64_t row) const;
};

// The order of one epoch's rows. Shuffling deals the blocks into windows at random, and then mixes
// the rows of each window. With one window, the order does not depend on the blocks. With
// weights, which need there to be one window, the rows are drawn instead.
class RowOrder {
 public:
  RowOrder(const Blocks& blocks, bool shuffle, std::shared_ptr<const RowWeights> weights,
           uint64_t key);

  // The number of positions in the epoch.
  int64_t size() const { return weights_ != nullptr ? weights_->draws() : visited_.rows(); }

  // Replaces each position in the epoch with the row that comes there.
  void to_rows(std::span<int64_t> positions) const;

  // The blocks that the rows from `position` on lie in, window by window.
  std::span<const int64_t> blocks_from(int64_t position) const;

 private:
  // The place in `sequence_` of the block that holds `position`, before rows are mixed.
  int64_t place_of(int64_t position) const { return visited_.block_of(position); }

  std::vector<int64_t> sequence_;    // The blocks, in the order of their visits.
  std::vector<int64_t> first_rows_;  // Of each of those.
  Blocks visited_;                   // Their positions in the epoch.
  std::vector<Permutation> mixes_;   // One for each window, or none if there is no shuffling.

  std::shared_ptr<const RowWeights> weights_;
  uint64_t draw_key_;
  std::vector<int64_t> drawn_;  // The epoch's rows, if they are drawn without replacement.
};

}  // namespace hr
