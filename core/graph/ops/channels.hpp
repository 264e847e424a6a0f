// What ops that work along the channels share. Their primitives are in the back end's own layout.
#pragma once

#include <cmath>

#include "graph/layouts.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"

namespace hr::ops {

// make(x in the own layout), in the API's layout. A matrix has the same layout everywhere.
template <class Make>
Term in_own_layout(Term x, Make make) {
  return x.rank() > 2 ? from_own_layout(make(to_own_layout(x))) : make(x);
}

inline int channel_index(Layout layout, int rank) {
  return layout == Layout::channels_last ? rank - 1 : 1;
}

// The first input, around its channels.
inline Axis channel_axis(const Binder& op) {
  const int index = channel_index(op.backend().layout, op.rank(0));
  return around(op.shape(0), index, index + 1);
}

// Counts so many operations on each element of the first input.
inline void describe_elements(Binder& op, double operations) {
  op.binding.work = {"", operations * static_cast<double>(op.shape(0).count())};
}

inline float float_attribute(const Operands& op, std::string_view name) {
  return static_cast<float>(op.attributes().number(name));
}

inline void require_not_negative(const Operands& op, std::string_view name) {
  const double value = op.attributes().number(name);
  if (value >= 0 && std::isfinite(static_cast<float>(value))) return;
  fail(Code::value, name, " must be finite and not negative, but is ", value);
}

}  // namespace hr::ops
