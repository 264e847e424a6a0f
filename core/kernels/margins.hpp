// The margins that `pad` makes from a tensor's own elements.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/types.hpp"

namespace hr {

// Along one axis, whose extent is that without them. A negative margin crops.
struct Margins {
  Axis axis;
  int64_t before = 0;
  int64_t after = 0;
  bool reflect = false;  // Or else they repeat the outermost elements.
};

// The sum of the elements of dy that are copies of element `index` of x.
HR_PORTABLE float sum_of_copies(const Margins& margins, const float* dy, int64_t outer,
                                int64_t index, int64_t inner) {
  const Axis& axis = margins.axis;
  const int64_t last = axis.extent - 1;
  const int64_t padded = margins.before + axis.extent + margins.after;
  const float* line = dy + outer * padded * axis.inner + inner;
  float total = 0;
  // Positions count from x's first element, as `index` does.
  const auto add = [&](int64_t position) {
    const int64_t at = position + margins.before;
    if (at >= 0 && at < padded) total += line[at * axis.inner];
  };
  add(index);
  if (margins.reflect) {
    if (index != 0) add(-index);
    if (index != last) add(2 * last - index);
  } else {
    for (int64_t step = 1; index == 0 && step <= margins.before; ++step) add(-step);
    for (int64_t step = 1; index == last && step <= margins.after; ++step) add(last + step);
  }
  return total;
}

}  // namespace hr
