// Ordering and running sums along an axis.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// The first `kept` of each line's elements in order. Equal ones keep their order.
struct Sort {
  Axis axis;
  int64_t kept = 0;
  bool descending = false;
};

struct alignas(16) SortEntry {
  int64_t key;
  int64_t position;
};

HR_PORTABLE bool precedes(SortEntry a, SortEntry b) {
  return a.key != b.key ? a.key < b.key : a.position < b.position;
}

// An integer that rises in the order wanted. NaN is larger than infinity, and -0 equals 0.
template <class Element>
HR_PORTABLE int64_t sort_key(Element x, bool descending) {
  int64_t key = 0;
  if constexpr (std::is_floating_point_v<Element>) {
    const double wide = x;
    memcpy(&key, &wide, sizeof key);
    const int64_t sign = key >> 63;  // No branch, since signs are hard to predict.
    key = x != x ? INT64_MAX : ((key & INT64_MAX) ^ sign) - sign;
  } else if constexpr (std::is_same_v<Element, Bool>) {
    key = x != Bool{} ? 1 : 0;
  } else {
    key = x;
  }
  return descending ? ~key : key;
}

struct RunningSum {
  Axis axis;
  bool exclusive = false;  // An element's sum leaves that element out.
  bool reverse = false;    // Sums run from the end.
};

// What running sums are kept in. Integers wrap.
template <class Element>
using Accumulator = std::conditional_t<std::is_floating_point_v<Element>, double, uint64_t>;

namespace kernel {

// positions (outer, kept, inner) are along the axis.
inline constinit Kernel<void(const Sort& sort, Input x, int64_t* positions)> argsort{"argsort"};

inline constinit Kernel<void(const RunningSum& sum, Input x, Output y)> cumsum{"cumsum"};

}  // namespace kernel

}  // namespace hr
