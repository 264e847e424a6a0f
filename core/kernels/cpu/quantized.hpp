// Products with quantized weights, as dense, convolutional and recurrent layers share them.
#pragma once

#include "kernels/cpu/isa.hpp"
#include "kernels/cpu/quantized_routines.hpp"

namespace hr::cpu {

inline const QuantizedRoutines& routines_for(const QuantizedOperand& b) {
  return b.integers ? *simd().integers : *simd().widening;
}

// Of the activations, the block may have relu.
void multiply_quantized(const QuantizedOperand& b, const QuantizedBlock& block);

}  // namespace hr::cpu
