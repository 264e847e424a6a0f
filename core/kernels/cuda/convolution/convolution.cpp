// Hands each pass to its algorithm, and does what is common to them all.
#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/cuda/convolution/winograd_plan.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/expression.hpp"
#include "kernels/reductions.hpp"
#include "kernels/strided.hpp"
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
  return conv.groups == 1 && is_pointwise(conv.window) &&
         (conv.batch == 1 || input_pixels(conv) >= kFewestPixels);
}

// to = the weights, or their transpose, times each image of `from`.
void multiply_images(const Gpu& gpu, const Convolution& conv, const float* weights, bool transposed,
                     const float* from, float* to) {
  const int64_t rows = transposed ? conv.in_channels : conv.out_channels;
  const int64_t depth = transposed ? conv.out_channels : conv.in_channels;
  const int64_t pixels = input_pixels(conv);
  await_input(gpu, conv, conv.batch, gpu.queue);
  gpu.blas.multiply(gpu.queue,
                    {.m = rows,
                     .n = pixels,
                     .k = depth,
                     .a = {weights, conv.in_channels, transposed},
                     .b = {from, pixels, false, depth * pixels},
                     .c = to,
                     .c_row_stride = pixels,
                     .batches = conv.batch,
                     .c_batch_stride = rows * pixels},
                    gpu.product_precision());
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

// ---- Channels last

bool is_depthwise(const Convolution& conv) {
  return conv.groups > 1 && conv.in_channels == conv.groups && conv.out_channels == conv.groups;
}

void sweep_rows(const Gpu& gpu, const FilterSweep& sweep, Input from, const float* weights,
                const ConvolutionEpilogue& epilogue, Output to) {
  (is_depthwise(sweep.conv) ? sweep_depthwise : sweep_by_products)(gpu, sweep, from, weights,
                                                                   epilogue, to);
}

// The inputs or the outputs of a Winograd layer, which has channels first whatever the back end
// has.
class Planar {
 public:
  Planar(const Gpu& gpu, const Convolution& conv)
      : gpu_(gpu), shape_{conv.batch, conv.out_channels, output_pixels(conv)} {}

  // Reads images, which may be null.
  const float* read(const float* images) const {
    if (gpu_.layout() == Layout::channels_first || images == nullptr) return images;
    float* const planes = gpu_.context.scratch(shape_.outer * shape_.extent * shape_.inner);
    transpose({shape_.outer, shape_.inner, shape_.extent}, images, planes);
    return planes;
  }

  // Has `make` write them.
  void write(float* images, FunctionRef<void(float*)> make) const {
    if (gpu_.layout() == Layout::channels_first) return make(images);
    float* const planes = gpu_.context.scratch(shape_.outer * shape_.extent * shape_.inner);
    make(planes);
    transpose(shape_, planes, images);
  }

 private:
  void transpose(Axis of_source, const float* from, float* to) const {
    const auto [batch, rows, columns] = of_source;
    kernel::copy(gpu_,
                 {3,
                  batch * rows * columns,
                  {batch, columns, rows},
                  {rows * columns, 1, columns},
                  {rows * columns, rows, 1}},
                 from, to);
  }

  const Gpu& gpu_;
  Axis shape_;
};

Planar outputs_of(const Gpu& gpu, const Convolution& conv) { return {gpu, conv}; }
Planar inputs_of(const Gpu& gpu, const Convolution& conv) { return {gpu, reversed(conv)}; }

// ---- The kernels

bool has_channels_last(const Gpu& gpu) { return gpu.layout() == Layout::channels_last; }

void convolve(const Gpu& gpu, Convolution conv, Input x, const float* weights,
              ConvolutionEpilogue epilogue, Output y) {
  if (conv.batch == 0) return;
  require_countable(conv);
  if (has_channels_last(gpu)) {
    await_input(gpu, conv, conv.batch, gpu.queue);
    conv.upload = nullptr;
    if (conv.tile == 0) return sweep_rows(gpu, FilterSweep::forward(conv), x, weights, epilogue, y);
  }
  if (conv.tile != 0) {
    epilogue.residual = outputs_of(gpu, conv).read(epilogue.residual);
    outputs_of(gpu, conv).write(y, [&](float* planes) {
      convolve_by_winograd(gpu, conv, inputs_of(gpu, conv).read(x), weights, epilogue, planes);
    });
  } else if (suits_cublas(conv, epilogue)) {
    multiply_images(gpu, conv, weights, false, x, y);
    if (has_fused_work(epilogue)) apply_epilogue(gpu.queue, conv, epilogue, y);
  } else {
    convolve_directly(gpu, conv, x, weights, epilogue, y);
  }
  activate_unless_fused(gpu, conv, epilogue.activation, y);
}

void convolution_input_gradient(const Gpu& gpu, const Convolution& conv, Input dy,
                                const float* weights, Output dx) {
  if (conv.batch == 0) return;
  require_countable(conv);
  if (conv.tile != 0) {
    return inputs_of(gpu, conv).write(dx, [&](float* planes) {
      winograd_input_gradient(gpu, conv, outputs_of(gpu, conv).read(dy), weights, planes);
    });
  }
  if (has_channels_last(gpu)) {
    return for_each_backward_sweep(gpu, conv, dx, [&](const FilterSweep& sweep) {
      sweep_rows(gpu, sweep, dy, weights, {}, dx);
    });
  }
  if (is_plain_product(conv)) return multiply_images(gpu, conv, weights, true, dy, dx);
  direct_input_gradient(gpu, conv, dy, weights, dx);
}

void convolve_transposed(const Gpu& gpu, const Convolution& conv, Input x, const float* weights,
                         const ConvolutionEpilogue& epilogue, Output y) {
  if (conv.batch == 0) return;
  convolution_input_gradient(gpu, conv, x, weights, y);
  if (has_channels_last(gpu))
    return finish_rows(gpu, conv.batch * input_pixels(conv), conv.in_channels, epilogue, y);
  const Convolution onto_y = reversed(conv);  // Only its outputs' extents are read.
  if (has_fused_work(epilogue)) apply_epilogue(gpu.queue, onto_y, epilogue, y);
  activate_unless_fused(gpu, onto_y, epilogue.activation, y);
}

void convolution_weight_gradient(const Gpu& gpu, const Convolution& conv, Input x, Input dy,
                                 float* dweights, float* dbias) {
  if (conv.batch == 0) {
    fill(gpu, dweights, conv.out_channels * filter_size(conv), 0);
    return fill(gpu, dbias, dbias != nullptr ? conv.out_channels : 0, 0);
  }
  require_countable(conv);
  if (conv.tile != 0) {
    const float* const planar_x = inputs_of(gpu, conv).read(x);
    winograd_weight_gradient(gpu, conv, planar_x, outputs_of(gpu, conv).read(dy), dweights);
  } else if (has_channels_last(gpu)) {
    (is_depthwise(conv) ? depthwise_weight_gradient : weight_gradient_by_products)(gpu, conv, x, dy,
                                                                                   dweights);
  } else {
    direct_weight_gradient(gpu, conv, x, dy, dweights);
  }
  if (dbias == nullptr) return;
  if (!has_channels_last(gpu)) return sum_bias_gradient(gpu, conv, dy, dbias);
  kernel::reduce(gpu, Reduction::sum, {1, conv.batch * output_pixels(conv), conv.out_channels}, dy,
                 dbias, 1);
}

// Winograd's transforms magnify the rounding of its products, which therefore stay in float32. Its
// fewer multiplications cannot make up for leaving the tensor cores idle.
int choose_tile(const Gpu& gpu, const Convolution& conv, ConvolutionPass pass, bool forced) {
  return forced || gpu.precision() == Precision::float32 ? fastest_accurate_tile(conv, pass, forced)
                                                         : 0;
}

const auto kConvolutionKernels =
    Registrar(BackendKind::cuda)
        .add<convolve>(kernel::convolve)
        .add<convolve_transposed>(kernel::convolve_transposed)
        .add<convolution_input_gradient>(kernel::convolution_input_gradient)
        .add<convolution_weight_gradient>(kernel::convolution_weight_gradient)
        .add<choose_tile>(kernel::choose_tile);

}  // namespace

void for_each_backward_sweep(const Gpu& gpu, const Convolution& conv, Output dx,
                             FunctionRef<void(const FilterSweep&)> run) {
  const GradientPhases phases(conv.window);
  if (phases.leave_gaps) fill(gpu, dx, conv.batch * conv.in_channels * input_pixels(conv), 0);
  for (const WindowPhase& row : phases.rows) {
    for (const WindowPhase& column : phases.columns) {
      const Workspace::Scope own_scratch(gpu.context.workspace());
      run({conv, true, row, column});
    }
  }
}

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
