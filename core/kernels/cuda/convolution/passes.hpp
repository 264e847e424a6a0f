// The algorithms behind the convolution kernels. All take a batch that is not empty.
#pragma once

#include <cstdint>

#include "kernels/convolution.hpp"
#include "kernels/cuda/gpu.hpp"

namespace hr::cuda {

// Kernels count in 32 bits. A launch covers at most this many elements of any operand, so this is
// also the limit on one image, and on the weights.
inline constexpr int64_t kMostElements = int64_t{1} << 30;

inline int64_t input_pixels(const Convolution& conv) {
  return conv.window.height.input * conv.window.width.input;
}

inline int64_t output_pixels(const Convolution& conv) {
  return conv.window.height.output * conv.window.width.output;
}

// The weights of one output channel.
inline int64_t filter_size(const Convolution& conv) {
  return conv.in_channels / conv.groups * conv.window.height.kernel * conv.window.width.kernel;
}

// How many images to give one launch: all that it can count, or one piece of an upload.
int64_t images_at_once(const Convolution& conv);

// Sends the first `images` of x, if it is still on the host, and orders `reader` after them.
void await_input(const Gpu& gpu, const Convolution& conv, int64_t images, Queue reader);

// Everything below applies an activation only if it is a rectifier, and leaves others to its
// caller.
constexpr bool is_rectifier(Unary kind) { return kind == Unary::relu || kind == Unary::leaky_relu; }

inline bool has_fused_work(const ConvolutionEpilogue& epilogue) {
  return epilogue.bias != nullptr || epilogue.scale != nullptr || epilogue.residual != nullptr ||
         is_rectifier(epilogue.activation.kind);
}

// epilogue.cu. In place, for sums that cuBLAS has made.
void apply_epilogue(Queue queue, const Convolution& conv, const ConvolutionEpilogue& epilogue,
                    float* y);

// direct.cu
void convolve_directly(const Gpu& gpu, const Convolution& conv, const float* x,
                       const float* weights, const ConvolutionEpilogue& epilogue, float* y);
void direct_input_gradient(const Gpu& gpu, const Convolution& conv, const float* dy,
                           const float* weights, float* dx);

// direct_weight_gradient.cu
void direct_weight_gradient(const Gpu& gpu, const Convolution& conv, const float* x,
                            const float* dy, float* dweights);

// winograd.cpp
void convolve_by_winograd(const Gpu& gpu, const Convolution& conv, const float* x,
                          const float* weights, const ConvolutionEpilogue& epilogue, float* y);
void winograd_input_gradient(const Gpu& gpu, const Convolution& conv, const float* dy,
                             const float* weights, float* dx);
void winograd_weight_gradient(const Gpu& gpu, const Convolution& conv, const float* x,
                              const float* dy, float* dweights);

}  // namespace hr::cuda
