#pragma once

#include <cstdint>

#include "base/function_ref.hpp"
#include "base/sizes.hpp"
#include "tensor/quantized_tensor.hpp"

namespace hr::onnx {

// Signed codes of `bits` bits, from `count` integers that code(index) gives.
inline Tensor pack_codes(int64_t count, int bits, FunctionRef<int32_t(int64_t)> code) {
  Tensor codes = Tensor::zeros(DType::uint8, {divide_up(count * bits, 8)});
  auto* const bytes = codes.data<uint8_t>();
  for (int64_t index = 0; index < count; ++index) set_code(bytes, bits, index, code(index));
  return codes;
}

}  // namespace hr::onnx
