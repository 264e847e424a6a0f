// Hands each pass to its algorithm, and does what is common to them all.
#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/cuda/convolution/winograd_plan.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/expression.hpp"
#include "kernels/reductions.hpp"
#include "kernels/transposed_convolution.hpp"
#include "tensor/upload.hpp"

namespace hr::cuda {
namespace {

void require_countable(const Convolution& conv) {
  const auto require = [](const char* what, int64_t elements) {
    if (elements <= kMostElements) return;
    fail(Code::value, "a convolution on a GPU takes at most ", kMostElements, " elements in ", what,
         ", but has ", elements);
  };
  require("one image of its input", conv.in_channels * input_pixels(conv));
  require("one image of its output", conv.out_channels * output_pixels(conv));
  require("its weights", conv.out_channels * filter_size(conv));
}

// Whether each image is a matrix that the weights multiply as it lies. cuBLAS's tiles cannot span
// images as the direct kernel's do, so small ones would leave them half empty.
bool is_plain_product(const Convolution& conv) {
  constexpr int64_t kFewestPixels = 128;
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
  };
  return conv.groups == 1 && is_pointwise(conv.window.height) && is_pointwise(conv.window.width) &&
         (conv.batch == 1 || input_pixels(conv) >= kFewestPixels);
}

// to = the weights, or their transpose, times each image of `from`.
void multiply_images(const Gpu& gpu, const Convolution& conv, const float* weights, bool transposed,
                     const float* from, float* to) {
  const int64_t rows = transposed ? conv.in_channels : conv.out_channels;
  const int64_t depth = transposed ? conv.out_channels : conv.in_channels;
  const int64_t pixels = input_pixels(conv);
  await_input(gpu, conv, conv.batch, gpu.queue);
  gpu.blas.multiply(gpu.queue, {.m = rows,
                                .n = pixels,
                                .k = depth,
                                .a = {weights, conv.in_channels, transposed},
                                .b = {from, pixels, false, depth * pixels},
                                .c = to,
                                .c_row_stride = pixels,
                                .batches = conv.batch,
                                .c_batch_stride = rows * pixels});
}

// An epilogue costs cuBLAS another pass over y, which only a deep product outweighs.
bool suits_cublas(const Convolution& conv, const ConvolutionEpilogue& epilogue) {
  constexpr int64_t kDeep = 512;
  return is_plain_product(conv) && (!has_fused_work(epilogue) || conv.in_channels >= kDeep);
}

// Sums dy over a bounded run of images at a time. The total so far joins each run's sums.
void sum_bias_gradient(const Gpu& gpu, const Convolution& conv, const float* dy, float* dbias) {
  constexpr int64_t kImages = 256;
  const int64_t channels = conv.out_channels;
  const int64_t pixels = output_pixels(conv);
  float* const sums = gpu.context.scratch((kImages + 1) * channels);
  for (int64_t first = 0; first < conv.batch; first += kImages) {
    int64_t rows = std::min(kImages, conv.batch - first);
    kernel::reduce(gpu, Reduction::sum, {rows * channels, pixels, 1},
                   dy + first * channels * pixels, sums, 1);
    if (first > 0) {
      gpu.device.copy(sums + rows++ * channels, dbias, channels * int64_t{sizeof(float)},
                      Stream::compute);
    }
    kernel::reduce(gpu, Reduction::sum, {1, rows, channels}, sums, dbias, 1);
  }
}

void activate_unless_fused(const Gpu& gpu, const Convolution& conv, Activation activation,
                           float* y) {
  if (activation.kind == Unary::identity || is_rectifier(activation.kind)) return;
  apply(gpu, Operation::of(activation), {{y}}, y,
        conv.batch * conv.out_channels * output_pixels(conv));
}

void convolve(const Gpu& gpu, const Convolution& conv, const float* x, const float* weights,
              const ConvolutionEpilogue& epilogue, float* y) {
  if (conv.batch == 0) return;
  require_countable(conv);
  if (conv.tile != 0) {
    convolve_by_winograd(gpu, conv, x, weights, epilogue, y);
  } else if (suits_cublas(conv, epilogue)) {
    multiply_images(gpu, conv, weights, false, x, y);
    if (has_fused_work(epilogue)) apply_epilogue(gpu.queue, conv, epilogue, y);
  } else {
    convolve_directly(gpu, conv, x, weights, epilogue, y);
  }
  activate_unless_fused(gpu, conv, epilogue.activation, y);
}

void convolution_input_gradient(const Gpu& gpu, const Convolution& conv, const float* dy,
                                const float* weights, float* dx) {
  if (conv.batch == 0) return;
  require_countable(conv);
  if (conv.tile != 0) return winograd_input_gradient(gpu, conv, dy, weights, dx);
  if (is_plain_product(conv)) return multiply_images(gpu, conv, weights, true, dy, dx);
  direct_input_gradient(gpu, conv, dy, weights, dx);
}

void convolve_transposed(const Gpu& gpu, const Convolution& conv, const float* x,
                         const float* weights, const ConvolutionEpilogue& epilogue, float* y) {
  if (conv.batch == 0) return;
  convolution_input_gradient(gpu, conv, x, weights, y);
  const Convolution onto_y = reversed(conv);  // Only its outputs' extents are read.
  if (has_fused_work(epilogue)) apply_epilogue(gpu.queue, onto_y, epilogue, y);
  activate_unless_fused(gpu, onto_y, epilogue.activation, y);
}

void convolution_weight_gradient(const Gpu& gpu, const Convolution& conv, const float* x,
                                 const float* dy, float* dweights, float* dbias) {
  if (conv.batch == 0) {
    fill(gpu, dweights, conv.out_channels * filter_size(conv), 0);
    return fill(gpu, dbias, dbias != nullptr ? conv.out_channels : 0, 0);
  }
  require_countable(conv);
  (conv.tile != 0 ? winograd_weight_gradient : direct_weight_gradient)(gpu, conv, x, dy, dweights);
  if (dbias != nullptr) sum_bias_gradient(gpu, conv, dy, dbias);
}

const auto kConvolutionKernels =
    Registrar(BackendKind::cuda)
        .add<convolve>(kernel::convolve)
        .add<convolve_transposed>(kernel::convolve_transposed)
        .add<convolution_input_gradient>(kernel::convolution_input_gradient)
        .add<convolution_weight_gradient>(kernel::convolution_weight_gradient)
        .add<fastest_accurate_tile>(kernel::choose_tile);

}  // namespace

int64_t images_at_once(const Convolution& conv) {
  constexpr int64_t kPieceElements = int64_t{1} << 20;
  const int64_t input = conv.in_channels * input_pixels(conv);
  const int64_t countable =
      kMostElements / std::max(input, conv.out_channels * output_pixels(conv));
  if (conv.upload != nullptr) return std::min(divide_up(kPieceElements, input), countable);
  return countable;
}

void await_input(const Gpu& gpu, const Convolution& conv, int64_t images, Queue reader) {
  if (conv.upload == nullptr) return;
  gpu.device.order_after(reader, conv.upload->send(images * conv.in_channels * input_pixels(conv) *
                                                   int64_t{sizeof(float)}));
}

}  // namespace hr::cuda
