// Convolutions in a row, each of which is the only reader of the one before.
#pragma once

#include <span>

#include "kernels/convolution.hpp"

namespace hr {

// It is direct, and the images between two layers have channels last. Every layer but the first is
// depthwise or 1x1.
struct BlockLayer {
  Convolution conv;
  const float* weights = nullptr;
  ConvolutionEpilogue epilogue;
};

namespace kernel {

// Gives the bits of `convolve` on each layer in turn. Only the CPU has it.
inline constinit Kernel<void(std::span<const BlockLayer> layers, Input x, Output y)> convolve_block{
    "convolve_block"};

}  // namespace kernel

}  // namespace hr
