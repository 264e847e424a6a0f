#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hr {

// Draws an epoch's rows with chances in proportion to their weights.
class RowWeights {
 public:
  static constexpr int64_t kMostDraws = int64_t{1} << 40;

  // `draws` is the length of an epoch, or 0 for as many as there are weights.
  RowWeights(std::span<const double> weights, int64_t draws, bool replacement);

  int64_t row_count() const { return std::ssize(values_); }
  int64_t draws() const { return draws_; }
  bool replacement() const { return replacement_; }
  uint64_t fingerprint() const;

  // With replacement, each draw stands alone, so an epoch takes no memory and no time to start.
  int64_t draw(uint64_t key, int64_t position) const;

  // Without replacement, they are all made at once.
  std::vector<int64_t> draw_distinct(uint64_t key) const;

 private:
  // With replacement, the running totals of the weights. Without, the weights themselves.
  std::vector<double> values_;
  int64_t draws_;
  bool replacement_;
};

}  // namespace hr
