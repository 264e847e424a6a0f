#pragma once

#include "kernels/convolution.hpp"

namespace hr::kernel {

// The input gradient of `conv`, with an epilogue. So x has the shape and the layout of that
// convolution's output, and y and the residual have those of its input.
inline constinit Kernel<void(const Convolution& conv, Input x, Input weights,
                             const ConvolutionEpilogue& epilogue, Output y)>
    convolve_transposed{"convolve_transposed"};

}  // namespace hr::kernel
