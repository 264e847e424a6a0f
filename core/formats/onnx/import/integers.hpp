// Between floats and ONNX's quantized integers. A pair of the two on activations becomes one
// `fake_quantize`, and integers that the file decides become a quantized parameter. The compiler
// then finds which products can run on integers, whichever of ONNX's forms they came in.
#pragma once

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {

// x stands for (x - zero_point) * scale. Those two are each one number, or a vector along `axis`,
// or with a `block_size` have one entry for each block along it. The zero point may be absent.
struct Scaling {
  Term scale;
  Term zero_point;
  int64_t axis = 1;
  int64_t block_size = 0;
};

struct Quantized {
  Term values;
  Scaling scaling;
  std::string_view name;  // For the parameter that it may become.
};

// The node's inputs of these numbers.
Quantized quantized_input(const NodeImport& node, size_t values, size_t scale, size_t zero_point,
                          int64_t axis = 1);

// The element type is the zero point's, or else `element_type`, or else uint8.
Term quantize_linear(Term x, const Scaling& scaling, int64_t element_type = 0);

// With the scale and the zero point that DynamicQuantizeLinear finds.
Quantized quantize_dynamically(Term x);

// Products with weights that are `dynamic` quantize their other operand by rows.
Term dequantize_linear(const Quantized& x, bool dynamic = false);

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
