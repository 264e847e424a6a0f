// Sampling at arbitrary points, for inference. A back end without this kernel lowers the op.
#pragma once

#include <cstdint>

#include "kernels/registry.hpp"
#include "kernels/resampling.hpp"

namespace hr {

enum class GridPadding : uint8_t { zeros, border, reflection };

// x is (batch, channels, sides...) and y (batch, channels, points), or both have the channels last.
struct GridSampling {
  static constexpr int kMostSides = 3;

  int64_t batch = 0;
  int64_t channels = 0;
  int64_t points = 0;
  int64_t sides[kMostSides] = {};  // None is 0.
  int side_count = 0;
  Interpolation interpolation = Interpolation::linear;
  GridPadding padding = GridPadding::zeros;
  bool align_corners = false;
  bool channels_last = false;
};

namespace kernel {

// `grid` is (batch, points, side_count), with the last side first.
inline constinit Kernel<void(const GridSampling& sampling, Input x, Input grid, Output y)>
    grid_sample{"grid_sample"};

}  // namespace kernel

}  // namespace hr
