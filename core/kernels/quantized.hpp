// Kernels that read quantized weights as they are. Only the CPU has them.
#pragma once

#include <cstdint>

#include "kernels/convolution.hpp"
#include "kernels/gemm.hpp"
#include "kernels/lookup.hpp"
#include "tensor/encoding.hpp"

namespace hr {

struct QuantizedTensor;

// The numbers (q - zero_point) * scale, for the integers q from `lowest` to `highest`. The zero
// point is first rounded to one of those.
struct IntegerGrid {
  const float* scale = nullptr;  // One number, as is the zero point.
  const float* zero_point = nullptr;
  float lowest = 0;
  float highest = 255;
};

// No sum of this many products of two bytes, each less its zero point, overflows 32 bits.
inline constexpr int64_t kDeepestIntegerProduct = 32768;

// Weights, and what becomes of the rows that are multiplied by them.
struct QuantizedOperand {
  const PackedWeights* weights = nullptr;

  // Whether the rows are rounded to bytes, and the products summed as integers. The weights are
  // then int8 in one group. Otherwise they are widened to float32.
  bool integers = false;

  // Of those bytes, with at most 256 points. Without a scale, each row gets a grid of its own.
  IntegerGrid grid;
};

// Those that sum integer products on this processor.
struct IntegerInstructions {
  const char* name;  // "avx512_vnni".
  bool has_dot_product;
};

namespace kernel {

// As `gemm`, for one batch of float32 whose a is not transposed, with `b` in place of its own.
inline constinit Kernel<void(const Gemm& product, const QuantizedOperand& b)> quantized_gemm{
    "quantized_gemm"};

// As `convolve`, with one group and with channels last. Each patch is a row.
inline constinit Kernel<void(const Convolution& conv, const float* x,
                             const QuantizedOperand& weights, const ConvolutionEpilogue& epilogue,
                             float* y)>
    quantized_convolve{"quantized_convolve"};

// As `lookup`, with an `outer` of 1.
inline constinit Kernel<void(const Lookup& lookup, const QuantizedTensor& table, float* y,
                             FaultSink sink)>
    quantized_lookup{"quantized_lookup"};

// y = the point of the grid that is nearest to x. A NaN stays one.
inline constinit Kernel<void(const IntegerGrid& grid, const float* x, float* y, int64_t count)>
    fake_quantize{"fake_quantize"};

inline constinit Kernel<IntegerInstructions()> integer_instructions{"integer_instructions"};

}  // namespace kernel

}  // namespace hr
