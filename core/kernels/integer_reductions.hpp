// The arithmetic of kernel::reduce and kernel::argmax for integers and bools, which they read as
// int64. There `y` is int64 or has x's dtype, and `scale` is not used.
#pragma once

#include <cstdint>

#include "kernels/reductions.hpp"

namespace hr {

HR_PORTABLE int64_t integer_reduction_start(Reduction kind) {
  if (kind == Reduction::product) return 1;
  return kind == Reduction::sum ? 0 : (kind == Reduction::max ? INT64_MIN : INT64_MAX);
}

// Sums and products wrap, so their order does not matter.
HR_PORTABLE int64_t integer_reduction_step(Reduction kind, int64_t a, int64_t b) {
  if (kind == Reduction::sum) return integer_binary_value(Binary::add, a, b);
  if (kind == Reduction::product) return integer_binary_value(Binary::multiply, a, b);
  return (kind == Reduction::max) == (a > b) ? a : b;
}

}  // namespace hr
