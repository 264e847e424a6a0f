#pragma once

#include <cstdint>

#include "kernels/gemm.hpp"
#include "tensor/tensor.hpp"

namespace hr {

// A view of one parameter's gradient, on its device.
struct Gradient {
  const float* values = nullptr;
  int64_t count = 0;
  const int64_t* rows = nullptr;  // If it is sparse. See ParameterUpdate.

  // `rows` is undefined if it is dense.
  static Gradient of(const Tensor& values, const Tensor& rows = {}) {
    return {values.data<float>(), values.count(), rows.defined() ? rows.data<int64_t>() : nullptr};
  }
};

// The gradient that a postponed product would have made.
inline const float* result_of(const Gemm& product) { return product.c; }

}  // namespace hr
