// The direct forward pass and input gradient. Each is one or more sweeps of a sliding window.
#include "kernels/cuda/convolution/filtering.cuh"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/strided.hpp"

namespace hr::cuda {
namespace {

void filter(Queue queue, const Window& window, const Filtering& problem) {
  if (problem.shape.rows <= kMostThinRows) return filter_thinly(queue, problem, window);
  implicit_gemm(queue, choose_gemm_tile(problem.shape, queue.context.multiprocessors()), problem);
}

// Copies the sweep's weights into the order of Filtering::filters.
void pack_filters(const Gpu& gpu, const FilterSweep& sweep, const float* weights, float* packed) {
  const Convolution& conv = sweep.conv;
  const int64_t rows = sweep.rows();
  const int64_t group = sweep.depth() * rows;
  if (!sweep.backward) {
    return kernel::copy(gpu,
                        {.rank = 3,
                         .count = conv.groups * group,
                         .extent = {conv.groups, sweep.depth(), rows},
                         .a_stride = {group, 1, sweep.depth()},
                         .b_stride = {group, rows, 1}},
                        weights, packed);
  }
  const int64_t channels = conv.out_channels / conv.groups;
  const int64_t kernel_width = conv.window.width.kernel;
  const int64_t taps_across = sweep.width.axis.kernel;
  kernel::copy(gpu,
               {.rank = 5,
                .count = conv.groups * group,
                .extent = {conv.groups, channels, sweep.height.axis.kernel, taps_across, rows},
                .a_stride = {channels * filter_size(conv), filter_size(conv),
                             sweep.height.tap_step * kernel_width, sweep.width.tap_step,
                             conv.window.height.kernel * kernel_width},
                .b_stride = {group, group / channels, taps_across * rows, rows, 1}},
               weights + sweep.height.first_tap * kernel_width + sweep.width.first_tap, packed);
}

void run(const Gpu& gpu, const FilterSweep& sweep, const float* from, const float* weights,
         const ConvolutionEpilogue& epilogue, float* to) {
  const auto& [conv, backward, height, width] = sweep;
  const float* const filters =
      gpu.context.packed(weights,
                         {backward ? WeightCache::filters_backward : WeightCache::filters_forward,
                          conv.tile, conv.groups, conv.in_channels, conv.out_channels,
                          conv.window.height.kernel, conv.window.width.kernel, height.first_tap,
                          height.tap_step, width.first_tap, width.tap_step},
                         sweep.depth() * sweep.to_channels(),
                         [&](float* packed) { pack_filters(gpu, sweep, weights, packed); });

  const Window window{height.axis, width.axis};
  const int64_t from_image = sweep.from_channels() * height.axis.input * width.axis.input;
  const int64_t to_width = backward ? conv.window.width.input : conv.window.width.output;
  const int64_t to_plane = backward ? input_pixels(conv) : output_pixels(conv);
  const int64_t to_image = sweep.to_channels() * to_plane;
  const int64_t at_once = images_at_once(conv);
  for (int64_t first = 0; first < conv.batch; first += at_once) {
    const int64_t images = std::min(at_once, conv.batch - first);
    const Target target{to + first * to_image + height.first_output * to_width + width.first_output,
                        static_cast<int>(to_image), static_cast<int>(to_plane),
                        static_cast<int>(height.output_step * to_width),
                        static_cast<int>(width.output_step)};
    await_input(gpu, conv, first + images, gpu.queue);
    filter(gpu.queue, window,
           {.shape = {static_cast<int>(sweep.rows()),
                      static_cast<int>(images * height.axis.output * width.axis.output),
                      static_cast<int>(conv.groups)},
            .depth = static_cast<int>(sweep.depth()),
            .filters = filters,
            .patches = {from + first * from_image, sweep.from_channels(), window},
            .target = target,
            .epilogue = from_element(epilogue, first * to_image)});
  }
}

}  // namespace

void convolve_directly(const Gpu& gpu, const Convolution& conv, const float* x,
                       const float* weights, const ConvolutionEpilogue& epilogue, float* y) {
  run(gpu, FilterSweep::forward(conv), x, weights, epilogue, y);
}

void direct_input_gradient(const Gpu& gpu, const Convolution& conv, const float* dy,
                           const float* weights, float* dx) {
  for_each_backward_sweep(gpu, conv, dx,
                          [&](const FilterSweep& sweep) { run(gpu, sweep, dy, weights, {}, dx); });
}

}  // namespace hr::cuda
