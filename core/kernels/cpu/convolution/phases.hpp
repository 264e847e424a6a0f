// A convolution's input gradient as forward passes. The inputs that are a stride apart are one
// phase: the same taps reach them all, so their gradient is a convolution of dy at a stride of 1,
// with those taps in reverse order.
#pragma once

#include <vector>

#include "kernels/cpu/convolution/images.hpp"

namespace hr::cpu {

// Along one axis.
struct Phase {
  int64_t first = 0;  // Of its inputs.
  WindowAxis window;  // Over dy. Output i is the input first + i * stride.
  std::vector<int64_t> taps;
};

std::vector<Phase> phases_of(const WindowAxis& axis);

// The outputs of a phase that lie among `inputs`.
Range outputs_among(const Phase& phase, const WindowAxis& axis, Range inputs);

// The elements of dy whose windows span some of `inputs`.
Range readers_of(const WindowAxis& axis, Range inputs);

}  // namespace hr::cpu
