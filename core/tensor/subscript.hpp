#pragma once

#include <cstdint>
#include <span>

namespace hr {

// What stands between two commas in numpy's x[a, b]. The fields are those of hr_subscript.
struct Subscript {
  enum class Kind : uint8_t { index, slice, value, new_axis, ellipsis };
  static constexpr int32_t kAbsent = -1;

  Kind kind = Kind::index;
  int64_t index = 0;
  int64_t start = 0;
  int64_t stop = INT64_MAX;
  int64_t step = 1;

  // Only where a graph's value is indexed: the ids of other values. A bound's replaces its number.
  int32_t value = kAbsent;
  int32_t start_value = kAbsent;
  int32_t stop_value = kAbsent;
};

// How many of `rank` axes the subscripts leave to their ellipsis, or to the end. Each takes one,
// and masks take `further_axes` more.
int unnamed_axes(std::span<const Subscript> subscripts, int rank, int64_t further_axes = 0);

}  // namespace hr
