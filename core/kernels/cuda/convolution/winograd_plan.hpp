// How a Winograd convolution is cut into tiles and groups, and which tile "auto" takes.
#pragma once

#include <cstdint>

#include "kernels/convolution.hpp"

namespace hr::cuda {

// Those that can be switched off, to measure what each is worth. See docs/internals/cuda.md.
struct Techniques {
  bool groups = true;
  bool overlap = true;
  bool shuffles = true;
  bool prefetch = true;
  bool layout = true;

  // All but those that HEADRACE_CUDA_WINOGRAD_WITHOUT names at the moment.
  static Techniques from_environment();
};

// The tiles that cover a convolution's output, counted by image, row and column. Those of the last
// row and column may reach past it.
struct Tiling {
  explicit Tiling(const Convolution& conv);

  int outputs;  // Along a tile's side.
  int taps;
  bool square;     // Or else one row high.
  int64_t points;  // Of a transformed tile. Each has a matrix product of its own.
  int64_t across;
  int64_t per_image;
  int64_t count;
};

inline constexpr int64_t kWarpTiles = 32;

struct Processor {
  int multiprocessors;
  int64_t cache_bytes;  // Of L2.
};

// A group is a run of tiles that is transformed, multiplied and transformed back together. A chain
// is a stream with a workspace, and the chains take the groups in turns.
struct WinogradPlan {
  int64_t group_tiles;  // A multiple of kWarpTiles * splits. The last group may have fewer.
  int chains;
  int splits;  // Of a group, among the products of a weight gradient. Otherwise 1.
  int channels_per_warp;
};

WinogradPlan plan_winograd(const Convolution& conv, ConvolutionPass pass,
                           const Processor& processor, const Techniques& techniques);

// As kernel::choose_tile.
int fastest_accurate_tile(const Convolution& conv, ConvolutionPass pass, bool forced);

}  // namespace hr::cuda
