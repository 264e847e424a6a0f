// What the primitives that read quantized weights share.
#pragma once

#include "graph/ops/families.hpp"
#include "kernels/quantized.hpp"

namespace hr::ops {

// The part of a step that multiplies its input 0, or its state, by one quantized input. The
// step's attribute `channels`, if it has that, is the first and the count of those that it reads.
class QuantizedInput {
 public:
  // It also tells the profiler.
  QuantizedInput(Binder& op, int input);

  QuantizedOperand in(const Frame& frame) const;

 private:
  PackedWeights weights_;
  QuantizedOperand operand_;
  int grid_input_ = -1;  // That of the scale, which the zero point follows.
};

// Whether products with these weights can be summed as integers.
bool suits_integers(const QuantizedTensor& weights);

// Has a step take its input 0 as bytes, on the grid of a `fake_quantize`. It does nothing and
// returns false unless `rounding` is one, with at most 256 points.
bool take_grid(Node& step, const Node& rounding);

}  // namespace hr::ops
