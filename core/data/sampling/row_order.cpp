#include "data/sampling/row_order.hpp"

#include <algorithm>
#include <numeric>

namespace hr {

int64_t Blocks::block_of(int64_t row) const {
  return std::ranges::upper_bound(starts, row) - starts.begin() - 1;
}

RowOrder::RowOrder(const Blocks& blocks, bool shuffle, std::shared_ptr<const RowWeights> weights,
                   uint64_t key)
    : sequence_(blocks.count()),
      visited_{{0}, shuffle ? blocks.per_window : 1},
      weights_(std::move(weights)),
      draw_key_(derive_key(key, "weights")) {
  const int64_t count = blocks.count();
  std::iota(sequence_.begin(), sequence_.end(), 0);
  if (shuffle) Permutation(count, derive_key(key, "blocks")).apply(sequence_);
  for (int64_t first = 0; first < count; first += visited_.per_window) {
    const auto window =
        std::span(sequence_).subspan(first, std::min(visited_.per_window, count - first));
    std::ranges::sort(window);
    for (const int64_t block : window) {
      first_rows_.push_back(blocks.starts[block]);
      visited_.starts.push_back(visited_.rows() + blocks.starts[block + 1] - blocks.starts[block]);
    }
    if (shuffle) {
      mixes_.emplace_back(visited_.rows() - visited_.starts[first], derive_key(key, mixes_.size()));
    }
  }
  if (!blocks.ids.empty()) {
    for (int64_t& block : sequence_) block = blocks.ids[block];
  }
  if (weights_ != nullptr && !weights_->replacement()) drawn_ = weights_->draw_distinct(draw_key_);
}

void RowOrder::to_rows(std::span<int64_t> positions) const {
  if (weights_ != nullptr) {
    for (int64_t& position : positions) {
      position = weights_->replacement() ? weights_->draw(draw_key_, position) : drawn_[position];
    }
    return;
  }
  if (mixes_.empty()) return;
  if (mixes_.size() == 1) {
    mixes_[0].apply(positions);
    return;
  }
  for (int64_t& position : positions) {
    const int64_t window = place_of(position) / visited_.per_window;
    const int64_t window_start = visited_.starts[window * visited_.per_window];
    const int64_t mixed = window_start + mixes_[window](position - window_start);
    const int64_t place = place_of(mixed);
    position = first_rows_[place] + mixed - visited_.starts[place];
  }
}

std::span<const int64_t> RowOrder::blocks_from(int64_t position) const {
  if (weights_ != nullptr) return sequence_;
  if (position >= visited_.rows()) return {};
  const int64_t window = place_of(position) / visited_.per_window;
  return std::span(sequence_).subspan(window * visited_.per_window);
}

}  // namespace hr
