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

// Gives each block of `tensor` its scale, and the signed zero point that zero_point(block) returns.
void set_factors(QuantizedTensor& tensor, const Tensor& scales,
                 FunctionRef<int32_t(int64_t)> zero_point);

// The quantized parameter that x becomes. Nodes that scale the same integers alike share it.
Term as_parameter(const Quantized& x, const Shape& shape, ImportBuilder::ReadQuantized read);

}  // namespace hr::onnx
