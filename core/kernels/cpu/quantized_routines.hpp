// The single-threaded routines for products with quantized weights. As in SimdKernels.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd_kernels.hpp"
#include "kernels/quantized.hpp"

namespace hr::cpu {

// Prepared rows times at most tile_columns channels of the weights.
struct QuantizedBlock {
  const PackedWeights* weights;
  int64_t channel;  // The first, counting padding. It is a multiple of the lanes.
  int64_t columns;
  int64_t rows;
  int64_t all_rows;  // Of the whole product. They choose the method, and so the order of the sums.
  const float* a;
  int64_t a_stride;
  int64_t upcoming;  // The first channel of the block that this thread will need next, or -1.
  Epilogue epilogue;
};

// One way to multiply. Its prepared rows have a form of its own, and are counted in floats.
struct QuantizedRoutines {
  IntegerInstructions instructions;
  int64_t (*prepared_length)(const PackedWeights& weights);
  void (*prepare_row)(const QuantizedOperand& b, const float* row, float* prepared);
  void (*multiply)(const QuantizedBlock& block);

  // Only for integers that are widened: writes `depth` steps from `first` on, which starts a run,
  // as a float32 panel. It rounds the depth up to whole runs.
  void (*widen_panel)(const QuantizedBlock& block, int64_t first, int64_t depth, float* panel);
};

}  // namespace hr::cpu
