// What a feeder does to a stream's elements, with the same bits on every back end.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/portable.hpp"
#include "tensor/dtype.hpp"
#include "tensor/element_cast.hpp"

namespace hr {

// value * scale + offset, stored as `to`.
struct Conversion {
  DType from = DType::float32;
  DType to = DType::float32;
  double scale = 1;
  double offset = 0;

  // If not, elements go through element_cast alone, which keeps large integers and -0 exact.
  bool rescales() const { return scale != 1 || offset != 0; }
};

// float where that holds both sides exactly, and otherwise double.
template <class To, class From>
using RescalingType = std::conditional_t<
    std::is_same_v<To, float> && (std::is_same_v<From, float> || sizeof(From) == 1), float, double>;

// Rounds the product and then the sum, as numpy does. Host code must not contract the two.
template <class To, class From, class Real>
HR_PORTABLE To rescale(From value, Real scale, Real offset) {
  const Real real = element_cast<Real>(value);
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    return element_cast<To>(__fadd_rn(__fmul_rn(real, scale), offset));
  } else {
    return element_cast<To>(__dadd_rn(__dmul_rn(real, scale), offset));
  }
#else
  const Real product = real * scale;
  return element_cast<To>(product + offset);
#endif
}

namespace cuda {

// Queues a conversion to a larger element type on a device's copy stream. It needs no cuBLAS.
void widen(int index, const Conversion& conversion, const void* from, void* to, int64_t count);

}  // namespace cuda
}  // namespace hr
