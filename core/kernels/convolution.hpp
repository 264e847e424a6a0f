// The arguments of the convolution kernels. Plain data, as in types.hpp.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/functions.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"
#include "kernels/window.hpp"

namespace hr {

class Upload;

enum class ConvolutionPass : uint8_t { forward, input_gradient, weight_gradient };

// A Convolution::tile that is 4 high and 6 wide. It has half the gain of 6 over 4, and little of
// its error. Only the CPU chooses it, and no user can.
inline constexpr int kTile4x6 = 46;

// Where Winograd's time goes. Kernels add to it; on the CPU, each thread adds its own time.
struct PhaseSeconds {
  double filters = 0;
  double input = 0;
  double product = 0;
  double output = 0;
};

// A cross-correlation of x, (batch, in_channels, input height, input width), with weights
// (out_channels, in_channels / groups, kernel height, kernel width). Only the batch may be zero.
struct Convolution {
  int64_t batch = 0;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t groups = 1;
  Window window;

  // Winograd's outputs along each side of a tile: 2, 4 or 6, without an obstacle. 0 is direct.
  int tile = 0;

  // Whether to expect new weights at each call, so that what is made from them serves only once.
  bool training = false;

  // Of x and its gradient, and of y, its gradient and the residual. Only the CPU is given a layout
  // other than its back end's.
  Layout x_layout = Layout::channels_first;
  Layout y_layout = Layout::channels_first;

  PhaseSeconds* phases = nullptr;  // Null unless the call is being profiled. Then it may wait.

  // Only in a GPU's forward pass: if not null, x has yet to be sent, and the kernel asks for it.
  Upload* upload = nullptr;
};

// y = activation((sum + bias) * scale + shift + residual). Any pointer may be null, but `scale` and
// `shift` come together. The residual is shaped like y, and the rest are (out_channels).
struct ConvolutionEpilogue {
  const float* bias = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
  Input residual;
  Activation activation;
};

// Why Winograd's algorithm does not apply with this tile, or null if it does. It takes kernels of
// 3x3 and 5x5, and of 1x3 and 1x5, whose tiles are one row high.
HR_PORTABLE const char* winograd_obstacle(const Convolution& conv, int tile) {
  const auto& [height, width] = conv.window;
  if (height.stride != 1 || width.stride != 1) return "needs a stride of 1";
  if (height.dilation != 1 || width.dilation != 1) return "needs a dilation of 1";
  if (conv.groups != 1) return "needs groups to be 1";
  if ((width.kernel != 3 && width.kernel != 5) ||
      (height.kernel != 1 && height.kernel != width.kernel)) {
    return "needs a kernel of 3 or 5 in 1D, or of 3x3, 5x5, 1x3 or 1x5 in 2D";
  }
  if (height.kernel == 5 && tile == 6) return "is too inaccurate on 5x5 with a tile of 6";
  return nullptr;
}

// At stride 1, x's gradient is this convolution of y's, with each filter turned by half a circle
// and the weights' first two axes swapped. Its padding is negative where that of `conv` is wider
// than the window.
HR_PORTABLE Convolution reversed(const Convolution& conv) {
  const auto reverse = [](WindowAxis axis) {
    const int64_t reach = (axis.kernel - 1) * axis.dilation;
    return WindowAxis{axis.output,   axis.input,          axis.kernel,       1,
                      axis.dilation, reach - axis.before, reach - axis.after};
  };
  Convolution back = conv;
  back.in_channels = conv.out_channels;
  back.out_channels = conv.in_channels;
  back.window = {reverse(conv.window.height), reverse(conv.window.width)};
  back.x_layout = conv.y_layout;
  back.y_layout = conv.x_layout;
  return back;
}

namespace kernel {

// The fastest Convolution::tile whose error is within 1e-5, judged by the sizes alone. It is asked
// only where Winograd applies, and must not answer 0 if that is `forced`.
inline constinit Kernel<int(const Convolution& conv, ConvolutionPass pass, bool forced)>
    choose_tile{"choose_tile"};

// Their workspace does not grow with the batch. `dbias` may be null.
inline constinit Kernel<void(const Convolution& conv, Input x, Input weights,
                             const ConvolutionEpilogue& epilogue, Output y)>
    convolve{"convolve"};
inline constinit Kernel<void(const Convolution& conv, Input dy, Input weights, Output dx)>
    convolution_input_gradient{"convolution_input_gradient"};
inline constinit Kernel<void(const Convolution& conv, Input x, Input dy, Output dweights,
                             Output dbias)>
    convolution_weight_gradient{"convolution_weight_gradient"};

}  // namespace kernel

}  // namespace hr
