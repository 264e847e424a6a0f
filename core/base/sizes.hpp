// Arithmetic on sizes.
#pragma once

#include <cstdint>

#include "base/error.hpp"

namespace hr {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    fail(Code::overflow, "the size ", a, " + ", b, " overflows 64 bits");
  }
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(Code::overflow, "the size ", a, " * ", b, " overflows 64 bits");
  }
  return product;
}

// For a size that is not negative.
constexpr int64_t divide_up(int64_t size, int64_t unit) {
  return size / unit + (size % unit != 0 ? 1 : 0);
}

inline int64_t round_up(int64_t size, int64_t unit) {
  return checked_multiply(divide_up(size, unit), unit);
}

}  // namespace hr
