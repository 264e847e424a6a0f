// The algorithms behind the convolution kernels. All take a batch that is not empty.
#pragma once

#include <cstdint>

#include "base/function_ref.hpp"
#include "kernels/convolution.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/phases.hpp"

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

// One pass, or one pair of its phases.
struct FilterSweep {
  const Convolution& conv;
  bool backward;
  WindowPhase height;
  WindowPhase width;

  static FilterSweep forward(const Convolution& conv) {
    return {conv, false, {conv.window.height}, {conv.window.width}};
  }

  int64_t from_channels() const { return backward ? conv.out_channels : conv.in_channels; }
  int64_t to_channels() const { return backward ? conv.in_channels : conv.out_channels; }
  int64_t rows() const { return to_channels() / conv.groups; }
  int64_t depth() const {
    return from_channels() / conv.groups * height.axis.kernel * width.axis.kernel;
  }
};

// Runs the sweeps that make dx, having cleared it if they leave gaps.
void for_each_backward_sweep(const Gpu& gpu, const Convolution& conv, Output dx,
                             FunctionRef<void(const FilterSweep&)> run);

// Whether each output is made from the input in its own place alone.
inline bool is_pointwise(const Window& window) {
  const auto along = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
  };
  return along(window.height) && along(window.width);
}

// How many images to give one launch: all that it can count, or one piece of an upload.
int64_t images_at_once(const Convolution& conv);

// Sends the first `images` of x, if it is still on the host, and orders `reader` after them.
void await_input(const Gpu& gpu, const Convolution& conv, int64_t images, Queue reader);

// With channels last, and values of either width. by_products.cu, depthwise_last.cu
void sweep_by_products(const Gpu& gpu, const FilterSweep& sweep, Input from, const float* weights,
                       const ConvolutionEpilogue& epilogue, Output to);
void weight_gradient_by_products(const Gpu& gpu, const Convolution& conv, Input x, Input dy,
                                 float* dweights);
void sweep_depthwise(const Gpu& gpu, const FilterSweep& sweep, Input from, const float* weights,
                     const ConvolutionEpilogue& epilogue, Output to);
void depthwise_weight_gradient(const Gpu& gpu, const Convolution& conv, Input x, Input dy,
                               float* dweights);

// In place, on sums (rows, channels).
void finish_rows(const Gpu& gpu, int64_t rows, int64_t channels,
                 const ConvolutionEpilogue& epilogue, Output y);

// Everything below has channels first and float32. It applies an activation only if it is a
// rectifier, and leaves others to its caller.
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
