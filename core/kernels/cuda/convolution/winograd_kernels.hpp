// The transforms of Winograd's pipeline. Between them lie the matrix products of winograd.cpp.
#pragma once

#include <cstdint>

#include "kernels/cuda/convolution/winograd_plan.hpp"
#include "kernels/cuda/device/queue.hpp"

namespace hr::cuda {

// A run of a convolution's tiles, and the chain that works on it.
struct TileGroup {
  Queue queue;
  int64_t first;
  int count;
  int padded;  // A multiple of 32. The tiles past `count` are transformed as zeros.
  int channels_per_warp;
  bool shuffles;
};

// A group's transformed tiles, and the strides of their three axes.
struct Transformed {
  float* data;
  int channels;
  int channel_stride;
  int point_stride;
  int tile_stride;
};

// winograd_images.cu. They take the whole of x, dy and y, and touch only the group's tiles.
void transform_input(const Convolution& conv, const TileGroup& group, const float* x,
                     const Transformed& inputs);
void transform_output_gradient(const Convolution& conv, const TileGroup& group, const float* dy,
                               const Transformed& gradients);
void restore_output(const Convolution& conv, const TileGroup& group, const Transformed& products,
                    const ConvolutionEpilogue& epilogue, float* y);

// winograd_filters.cu. `filters` is (points, count), made of each of the `count` small kernels in
// `weights`, which are first turned by half a circle if `turned`.
void transform_filters(Queue queue, const Tiling& tiling, const float* weights, int64_t count,
                       bool turned, float* filters);

// `sums` is (chains, points, splits, count), and is added up over chains and splits.
void restore_weight_gradient(Queue queue, const Tiling& tiling, const WinogradPlan& plan,
                             const float* sums, int64_t count, float* dweights);

}  // namespace hr::cuda
