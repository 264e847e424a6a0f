// The kernels' entry points, which hand each convolution to its algorithm.
#include "base/sizes.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/convolution/forward.hpp"
#include "kernels/expression.hpp"
#include "kernels/transposed_convolution.hpp"

namespace hr::cpu {
namespace {

const ConvolutionAlgorithm& algorithm_of(const Convolution& conv) {
  if (conv.tile != 0) return kWinogradConvolution;
  return is_depthwise(conv) ? kDepthwiseConvolution : kDirectConvolution;
}

// dbias (channels) = the sum of dy over all else.
void sum_channels(const Convolution& conv, const float* dy, float* dbias) {
  constexpr int64_t kBlock = 256;  // Of pixels, which have a sum of their own.
  const SimdKernels& table = simd();
  const int64_t channels = conv.out_channels;
  const int64_t area = conv.window.height.output * conv.window.width.output;
  const bool planes = conv.y_layout == Layout::channels_first;
  const auto task = [&](int64_t, Range part, float* total) {
    float* const sums = task_buffer(Buffer::sums, channels);
    std::fill_n(total, channels, 0.0F);
    for (int64_t pixel = part.first, count = 0; pixel < part.end(); pixel += count) {
      count = std::min(planes ? area - pixel % area : kBlock, part.end() - pixel);
      if (planes) {
        const float* const first = dy + pixel / area * area * channels + pixel % area;
        for (int64_t channel = 0; channel < channels; ++channel) {
          table.reduce(Reduction::sum, {count, 1, 1}, first + channel * area, sums + channel, 1);
        }
      } else {
        table.reduce(Reduction::sum, {count, channels, channels}, dy + pixel * channels, sums, 1);
      }
      table.binary(Binary::add, total, 1, sums, 1, total, channels);
    }
  };
  sum_in_parts(conv, output_pixels(conv), 4 * kBlock, 1, dbias, channels, task);
}

void convolve(KernelContext& context, const Convolution& conv, const float* x, const float* weights,
              const ConvolutionEpilogue& epilogue, float* y) {
  if (conv.batch == 0) return;
  convolve_images(context, conv, Images::inputs(conv, x), weights, epilogue, y);
}

void convolve_transposed(KernelContext& context, const Convolution& conv, const float* x,
                         const float* weights, const ConvolutionEpilogue& epilogue, float* y) {
  if (conv.batch == 0) return;
  Finish finish = finish_of(context, epilogue, conv.in_channels);
  if (finish.bias != nullptr && finish.scale == nullptr) {
    float* const ones = context.scratch(conv.in_channels);
    std::fill_n(ones, conv.in_channels, 1.0F);
    finish.scale = ones;
  }
  const Target target{Images::inputs(conv, y), Images::inputs(conv, epilogue.residual), finish};
  algorithm_of(conv).input_gradient(conv, Images::outputs(conv, x), weights, target, context);
}

void convolution_input_gradient(KernelContext& context, const Convolution& conv, const float* dy,
                                const float* weights, float* dx) {
  convolve_transposed(context, conv, dy, weights, {}, dx);
}

void convolution_weight_gradient(KernelContext& context, const Convolution& conv, const float* x,
                                 const float* dy, float* dweights, float* dbias) {
  if (dbias != nullptr) sum_channels(conv, dy, dbias);
  if (conv.batch == 0) return fill(context, dweights, weight_count(conv), 0);
  algorithm_of(conv).weight_gradient(conv, Images::inputs(conv, x), Images::outputs(conv, dy),
                                     dweights);
}

const auto kConvolutionKernels =
    Registrar(BackendKind::cpu)
        .add<convolve>(kernel::convolve)
        .add<convolve_transposed>(kernel::convolve_transposed)
        .add<convolution_input_gradient>(kernel::convolution_input_gradient)
        .add<convolution_weight_gradient>(kernel::convolution_weight_gradient);

}  // namespace

void convolve_images(KernelContext& context, const Convolution& conv, const Images& x,
                     const float* weights, const ConvolutionEpilogue& epilogue, float* y) {
  const Finish finish = finish_of(context, epilogue, conv.out_channels);
  const Target target{Images::outputs(conv, y), Images::outputs(conv, epilogue.residual), finish};
  if (suits_planes(conv)) return convolve_planes(conv, x, weights, target);
  const bool narrow = has_narrow_groups(conv);
  (narrow ? kDepthwiseConvolution : algorithm_of(conv)).forward(conv, x, weights, target, context);
}

Finish finish_of(KernelContext& context, const ConvolutionEpilogue& epilogue, int64_t channels) {
  Finish finish{epilogue.scale, epilogue.scale != nullptr ? epilogue.shift : epilogue.bias,
                epilogue.residual, epilogue.activation};
  if (epilogue.scale != nullptr && epilogue.bias != nullptr) {
    float* const bias = context.scratch(channels);
    simd().binary(Binary::multiply, epilogue.bias, 1, epilogue.scale, 1, bias, channels);
    simd().binary(Binary::add, bias, 1, epilogue.shift, 1, bias, channels);
    finish.bias = bias;
  }
  return finish;
}

}  // namespace hr::cpu
