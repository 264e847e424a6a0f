// Choosing a tile, by a model of each algorithm's time. Its unit is one multiplication of vectors.
#include <cmath>

#include "base/sizes.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/convolution/tiles.hpp"

namespace hr::cpu {
namespace {

// For each vector that it touches.
constexpr double kGathering = 4;
constexpr double kTransforming = 9;
constexpr double kPreparingFilters = 20;

double vectors(int64_t floats) { return static_cast<double>(divide_up(floats, simd().lanes)); }

// Of `count` products of (rows, depth) by (depth, columns).
double product_time(const Convolution& conv, ConvolutionPass pass, int64_t count, int64_t rows,
                    int64_t depth, int64_t columns) {
  constexpr double kStoringSums = 6;
  constexpr double kLargestCachedVectors = 1 << 18;
  const double filters = static_cast<double>(count * depth) * vectors(columns);
  // Narrow tiles have too few sums to keep the multipliers busy.
  const double slowness = vectors(columns) < 2 ? 1.8 : 1.15;
  const double multiplying = static_cast<double>(count * rows) * vectors(columns) *
                             (static_cast<double>(depth) + kStoringSums) * slowness;
  if (conv.training || pass != ConvolutionPass::forward) {
    return multiplying + filters * kPreparingFilters;
  }
  const double fetching = filters * (filters > kLargestCachedVectors ? 20 : 10);
  return std::max(multiplying + filters * 4, fetching);
}

double time_of(const Convolution& conv, ConvolutionPass pass) {
  if (conv.tile == 0) {
    const int64_t depth = conv.in_channels * taps_of(conv);
    return product_time(conv, pass, 1, output_pixels(conv), depth, conv.out_channels) +
           static_cast<double>(output_pixels(conv)) * vectors(depth) * kGathering;
  }
  const Tiles tiles(conv);
  return product_time(conv, pass, tiles.points(), tiles.count(), conv.in_channels,
                      conv.out_channels) +
         static_cast<double>(tiles.points() * tiles.count()) * kTransforming *
             (vectors(conv.in_channels) + vectors(conv.out_channels) + 1);
}

// Whether the worst element stays within 1e-5 of the largest. The error grows with the points, and
// that of the weights' gradient also with the batch.
bool is_accurate(const Convolution& conv, ConvolutionPass pass) {
  const bool summed = pass == ConvolutionPass::weight_gradient;
  const bool flat = conv.window.height.kernel == 1;
  if (conv.tile == kTile4x6) return !flat && !summed && conv.window.width.kernel == 3;
  const int64_t side = conv.tile + conv.window.width.kernel - 1;
  return side <= (!flat ? 6 : summed ? 8 : 10);
}

int choose_tile(const Convolution& given, ConvolutionPass pass, bool forced) {
  Convolution conv = pass == ConvolutionPass::input_gradient ? reversed(given) : given;
  int best = 0;
  double least = forced ? HUGE_VAL : time_of(conv, pass);
  for (const int tile : {2, 4, kTile4x6, 6}) {
    conv.tile = tile;
    if (!is_accurate(conv, pass) || time_of(conv, pass) >= least) continue;
    least = time_of(conv, pass);
    best = tile;
  }
  return best;
}

const auto kChoiceKernels = Registrar(BackendKind::cpu).add<choose_tile>(kernel::choose_tile);

}  // namespace
}  // namespace hr::cpu
