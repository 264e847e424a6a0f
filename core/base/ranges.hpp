// Checks of a caller's numbers. `name` is for the message.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/error.hpp"

namespace hr {

inline void require_size(const char* name, double value) {
  if (std::isfinite(value) && value >= 0) return;
  fail(Code::value, name, " must be a finite number that is not negative, not ", value);
}

inline void require_positive(const char* name, double value) {
  if (std::isfinite(value) && value > 0) return;
  fail(Code::value, name, " must be a finite number above 0, not ", value);
}

inline void require_fraction(const char* name, double value) {
  if (value >= 0 && value < 1) return;
  fail(Code::value, name, " must be at least 0 and below 1, not ", value);
}

inline void require_at_least(const char* name, int64_t value, int64_t least) {
  if (value < least) fail(Code::value, name, " must be at least ", least, ", not ", value);
}

inline void require_between(const char* name, int64_t value, int64_t least, int64_t most) {
  if (most == INT64_MAX) return require_at_least(name, value, least);
  if (value >= least && value <= most) return;
  fail(Code::value, name, " must be from ", least, " to ", most, ", not ", value);
}

}  // namespace hr
