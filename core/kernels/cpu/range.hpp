#pragma once

#include <algorithm>
#include <cstdint>

#include "base/sizes.hpp"

namespace hr::cpu {

struct Range {
  int64_t first = 0;
  int64_t size = 0;

  int64_t end() const { return first + size; }

  // The part within [0, limit).
  Range clipped(int64_t limit) const {
    const int64_t begin = std::clamp<int64_t>(first, 0, limit);
    return {begin, std::clamp<int64_t>(end(), begin, limit) - begin};
  }
};

// Part `index` of `size` items that are cut evenly into `parts`, at multiples of `unit`.
inline Range part_of(int64_t size, int64_t parts, int64_t index, int64_t unit = 1) {
  const auto boundary = [&](int64_t i) {
    return std::min(size, divide_up(size, unit) * i / parts * unit);
  };
  return {boundary(index), boundary(index + 1) - boundary(index)};
}

}  // namespace hr::cpu
