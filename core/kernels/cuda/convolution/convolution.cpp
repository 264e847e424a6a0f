// Hands each pass to its algorithm, and does what is common to them all.
#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/cuda/convolution/winograd_plan.hpp"
#include "kernels/cuda/cuda_kernels.hpp"
#include "tensor/storage.hpp"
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
    return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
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
  gpu.await_input(conv, conv.batch, gpu.queue());
  gpu.blas.multiply(gpu.queue(), {.m = rows,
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
  const std::shared_ptr<float> sums = gpu.scratch((kImages + 1) * channels);
  for (int64_t first = 0; first < conv.batch; first += kImages) {
    int64_t rows = std::min(kImages, conv.batch - first);
    gpu.kernels.reduce(Reduction::sum, {rows * channels, pixels, 1}, dy + first * channels * pixels,
                       sums.get(), 1);
    if (first > 0) {
      gpu.device.copy(sums.get() + rows++ * channels, dbias, channels * int64_t{sizeof(float)},
                      Stream::compute);
    }
    gpu.kernels.reduce(Reduction::sum, {1, rows, channels}, sums.get(), dbias, 1);
  }
}

}  // namespace

int64_t images_at_once(const Convolution& conv) {
  constexpr int64_t kPieceElements = int64_t{1} << 20;
  const int64_t input = conv.in_channels * input_pixels(conv);
  const int64_t countable =
      kMostElements / std::max(input, conv.out_channels * output_pixels(conv));
  if (conv.upload != nullptr) return std::min(divide_up(kPieceElements, input), countable);
  return countable;
}

std::shared_ptr<float> Gpu::scratch(int64_t floats) const {
  const std::shared_ptr<Storage> storage = device.allocate(floats * int64_t{sizeof(float)});
  return {storage, reinterpret_cast<float*>(storage->data())};
}

void Gpu::await_input(const Convolution& conv, int64_t images, Queue reader) const {
  if (conv.upload == nullptr) return;
  device.order_after(reader, conv.upload->send(images * conv.in_channels * input_pixels(conv) *
                                               int64_t{sizeof(float)}));
}

int CudaKernels::choose_tile(const Convolution& conv, ConvolutionPass pass, bool forced) const {
  return fastest_accurate_tile(conv, pass, forced);
}

void CudaKernels::convolve(const Convolution& conv, const float* x, const float* weights,
                           const ConvolutionEpilogue& epilogue, float* y, WeightCache& cache) {
  if (conv.batch == 0) return;
  require_countable(conv);
  const Gpu gpu{device_, *this, *blas_};
  if (conv.tile != 0) {
    convolve_by_winograd(gpu, conv, x, weights, epilogue, y, cache);
  } else if (suits_cublas(conv, epilogue)) {
    multiply_images(gpu, conv, weights, false, x, y);
    if (has_fused_work(epilogue)) apply_epilogue(queue_, conv, epilogue, y);
  } else {
    convolve_directly(gpu, conv, x, weights, epilogue, y, cache);
  }
  const Unary activation = epilogue.activation.kind;
  if (activation != Unary::identity && !is_rectifier(activation)) {
    unary(epilogue.activation, y, y, conv.batch * conv.out_channels * output_pixels(conv));
  }
}

void CudaKernels::convolution_input_gradient(const Convolution& conv, const float* dy,
                                             const float* weights, float* dx, WeightCache& cache) {
  if (conv.batch == 0) return;
  require_countable(conv);
  const Gpu gpu{device_, *this, *blas_};
  if (conv.tile != 0) return winograd_input_gradient(gpu, conv, dy, weights, dx, cache);
  if (is_plain_product(conv)) return multiply_images(gpu, conv, weights, true, dy, dx);
  direct_input_gradient(gpu, conv, dy, weights, dx, cache);
}

void CudaKernels::convolution_weight_gradient(const Convolution& conv, const float* x,
                                              const float* dy, float* dweights, float* dbias) {
  if (conv.batch == 0) {
    fill(dweights, conv.out_channels * filter_size(conv), 0);
    return fill(dbias, dbias != nullptr ? conv.out_channels : 0, 0);
  }
  require_countable(conv);
  const Gpu gpu{device_, *this, *blas_};
  (conv.tile != 0 ? winograd_weight_gradient : direct_weight_gradient)(gpu, conv, x, dy, dweights);
  if (dbias != nullptr) sum_bias_gradient(gpu, conv, dy, dbias);
}

}  // namespace hr::cuda
