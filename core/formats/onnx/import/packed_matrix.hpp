// Weights of 2, 4 or 8 bits as ONNX Runtime's own ops store them, such as MatMulNBits.
#pragma once

#include "formats/onnx/import/integers.hpp"

namespace hr::onnx {

// A matrix whose unsigned codes are packed into bytes, low bits first, with each row starting a
// byte. So are its zero points, unless they are floats. Without any, they are half the range.
struct PackedMatrix {
  Quantized bytes;
  int64_t rows;
  int64_t columns;
  int64_t bits;
};

Term dequantize_packed(const PackedMatrix& matrix);

}  // namespace hr::onnx
