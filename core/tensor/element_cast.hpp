// What converting one element means, on every back end.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/portable.hpp"
#include "tensor/dtype.hpp"

namespace hr {

// As numpy's astype, with its undefined cases defined: a float outside an integer type's range
// saturates, and NaN gives 0.
template <class To, class From>
HR_PORTABLE To element_cast(From value) {
  if constexpr (std::is_same_v<From, Bool>) {
    return element_cast<To>(static_cast<uint8_t>(value != Bool{}));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return static_cast<Bool>(value != From{});
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To kHighest =
        static_cast<To>(~uint64_t{0} >> (64 - 8 * sizeof(To) + std::is_signed_v<To>));
    constexpr To kLowest = std::is_signed_v<To> ? -kHighest - 1 : 0;
    if (value != value) return 0;
    if (value >= static_cast<From>(kHighest)) return kHighest;
    if (value <= static_cast<From>(kLowest)) return kLowest;
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace hr
