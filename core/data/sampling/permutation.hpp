#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "base/random.hpp"
#include "base/sizes.hpp"

namespace hr {

// A random permutation of [0, size) that is computed, not stored: a shuffled epoch takes no memory
// and no time to start, at any size and from any position. It is a Feistel network on a grid that
// covers the range, applied again whenever it lands outside.
class Permutation {
 public:
  Permutation(int64_t size, uint64_t key) : size_(size), key_(key) {
    while (divide_up(size, width_) > width_) width_ *= 2;
    height_ = std::max(kShortestSide, divide_up(size, width_));
  }

  // Replaces each index with its image. Many at once are quicker, as their rounds overlap.
  void apply(std::span<int64_t> indices) const {
    scramble(indices);
    for (int64_t& index : indices) {
      while (index >= size_) scramble({&index, 1});
    }
  }

  int64_t operator()(int64_t index) const {
    apply({&index, 1});
    return index;
  }

 private:
  // With fewer rounds or a smaller grid, the orders of a few rows are measurably uneven.
  static constexpr uint64_t kRounds = 8;
  static constexpr int64_t kShortestSide = 16;

  void scramble(std::span<int64_t> cells) const {
    const int width_bits = std::countr_zero(static_cast<uint64_t>(width_));
    for (uint64_t round = 0; round < kRounds; round += 2) {
      for (int64_t& cell : cells) {
        const int64_t y = cell >> width_bits;
        const int64_t x = shift(cell & (width_ - 1), width_, y * kRounds + round);
        cell = shift(y, height_, x * kRounds + round + 1) << width_bits | x;
      }
    }
  }

  // Adds a random step to `value`, modulo `side`, which is at most 2^32.
  int64_t shift(int64_t value, int64_t side, uint64_t counter) const {
    value += static_cast<int64_t>((random_bits(key_, counter) >> 32) * side >> 32);
    return value < side ? value : value - side;
  }

  int64_t size_;
  uint64_t key_;
  int64_t width_ = kShortestSide;  // A power of two.
  int64_t height_;
};

}  // namespace hr
