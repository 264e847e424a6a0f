// The ways in which the CPU convolves. No batch is empty here.
#pragma once

#include "base/function_ref.hpp"
#include "kernels/context.hpp"
#include "kernels/cpu/convolution/images.hpp"
#include "kernels/cpu/isa.hpp"

namespace hr::cpu {

struct ConvolutionAlgorithm {
  void (*forward)(const Convolution& conv, const Images& x, const float* weights,
                  const Target& target, KernelContext& context);
  void (*input_gradient)(const Convolution& conv, const Images& dy, const float* weights,
                         const Target& dx, KernelContext& context);
  void (*weight_gradient)(const Convolution& conv, const Images& x, const Images& dy,
                          float* dweights);
};

extern const ConvolutionAlgorithm kDirectConvolution;
extern const ConvolutionAlgorithm kDepthwiseConvolution;
extern const ConvolutionAlgorithm kWinogradConvolution;

// The forward pass, by whichever of them suits.
void convolve_images(KernelContext& context, const Convolution& conv, const Images& x,
                     const float* weights, const ConvolutionEpilogue& epilogue, float* y);

// With the bias moved behind the scale.
Finish finish_of(KernelContext& context, const ConvolutionEpilogue& epilogue, int64_t channels);

// A forward pass of its own for some of those that have channels first on both sides.
bool suits_planes(const Convolution& conv);
void convolve_planes(const Convolution& conv, const Images& x, const float* weights,
                     const Target& target);

inline const ConvolutionRoutines& routines() { return *simd().convolution; }
inline const ForwardRoutines& forward_routines() { return *routines().forward; }

inline int64_t taps_of(const Convolution& conv) {
  return conv.window.height.kernel * conv.window.width.kernel;
}

inline int64_t output_pixels(const Convolution& conv) {
  return conv.batch * conv.window.height.output * conv.window.width.output;
}

inline int64_t weight_count(const Convolution& conv) {
  return conv.out_channels * (conv.in_channels / conv.groups) * taps_of(conv);
}

// Each pixel is its own patch.
inline bool is_pointwise(const Convolution& conv) {
  const auto plain = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.output == axis.input;
  };
  return plain(conv.window.height) && plain(conv.window.width);
}

inline bool is_depthwise(const Convolution& conv) {
  return conv.groups > 1 && conv.groups == conv.in_channels && conv.groups == conv.out_channels;
}

// The threads that are worth waking.
int64_t threads_for(const Convolution& conv);

// Runs each task in a workspace: on the pool, unless one thread is all that is worth it.
void run_tasks(const Convolution& conv, int64_t count, FunctionRef<void(int64_t)> task);

// How a product of `rows` by `panels` is cut into tasks. Each task prepares its own rows, so
// cutting between panels repeats that work, but spares each thread some of the weights.
struct Partition {
  Partition(int64_t rows, int64_t most_rows, int64_t panels, int64_t threads);

  int64_t tasks() const { return row_parts * panel_parts; }
  Range rows_of(int64_t task) const;
  Range panels_of(int64_t task) const;

  int64_t rows;
  int64_t panels;
  int64_t row_parts = 1;
  int64_t panel_parts = 1;
};

// Makes `total`, of `count` floats, as a sum over `items`. Each task(block, some items, sum) writes
// one of `blocks` pieces of a partial sum. How the items are cut does not depend on the threads.
void sum_in_parts(const Convolution& conv, int64_t items, int64_t least_items, int64_t blocks,
                  float* total, int64_t count, FunctionRef<void(int64_t, Range, float*)> task);

// Calls visit(region, index of its first item) for rectangles that cover `items` of a batch of
// grids, in order. Each is part of a row, or up to `most_rows` whole rows.
void for_each_rectangle(Range items, int64_t height, int64_t width, int64_t most_rows,
                        FunctionRef<void(Region, int64_t)> visit);

// The windows of the first row of a rectangle of outputs. `image` holds `seen`.
inline WindowRun first_run(const Window& window, const Region& outputs, const Region& seen,
                           const Pixels& image) {
  return {image, &window, inputs_of(window.height, outputs.rows).first - seen.rows.first,
          inputs_of(window.width, outputs.columns).first - seen.columns.first,
          outputs.columns.size};
}

// Calls visit(run, row) for each of its rows.
template <class Visit>
void for_each_run(const Window& window, const Region& outputs, const Region& seen,
                  const Pixels& image, Visit visit) {
  WindowRun run = first_run(window, outputs, seen, image);
  for (int64_t row = 0; row < outputs.rows.size; ++row, run.top += window.height.stride) {
    visit(run, row);
  }
}

}  // namespace hr::cpu
