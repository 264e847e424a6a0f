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

// The two ends of a squeeze-and-excite, either of which may be null.
struct ConvolutionBlock {
  std::span<const BlockLayer> layers;

  // (batch, channels): x, which is channels-last, is first multiplied by this. The first layer is
  // 1x1. With a stride of 0, all images share one row.
  const float* gate = nullptr;
  int64_t gate_stride = 0;

  // (batch, channels): gets the mean of each channel of y, which is channels-last.
  float* means = nullptr;
};

namespace kernel {

// Gives the bits of `convolve` on each layer in turn. Only the CPU has it.
inline constinit Kernel<void(const ConvolutionBlock& block, Input x, Output y)> convolve_block{
    "convolve_block"};

}  // namespace kernel

}  // namespace hr
