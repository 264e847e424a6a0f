// The padding that `pad` makes from a tensor's own elements.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// Along one axis, whose extent is that without them. A negative margin crops.
struct Padding {
  Axis axis;
  int64_t before = 0;
  int64_t after = 0;
  bool reflect = false;  // Or else they repeat the outermost elements.
};

// The sum of the elements of dy that are copies of element `index` of x.
HR_PORTABLE float sum_of_copies(const Padding& padding, const float* dy, int64_t outer,
                                int64_t index, int64_t inner) {
  const Axis& axis = padding.axis;
  const int64_t last = axis.extent - 1;
  const int64_t padded = padding.before + axis.extent + padding.after;
  const float* line = dy + outer * padded * axis.inner + inner;
  float total = 0;
  // Positions count from x's first element, as `index` does.
  const auto add = [&](int64_t position) {
    const int64_t at = position + padding.before;
    if (at >= 0 && at < padded) total += line[at * axis.inner];
  };
  add(index);
  if (padding.reflect) {
    if (index != 0) add(-index);
    if (index != last) add(2 * last - index);
  } else {
    for (int64_t step = 1; index == 0 && step <= padding.before; ++step) add(-step);
    for (int64_t step = 1; index == last && step <= padding.after; ++step) add(last + step);
  }
  return total;
}

namespace kernel {

// Each element of dx = the sum of its copies' in dy, which is padded.
inline constinit Kernel<void(const Padding& padding, Input dy, Output dx)> padding_gradient{
    "padding_gradient"};

}  // namespace kernel

}  // namespace hr
