// Winograd's algorithm. A task takes a block of tiles through the input transform, one product for
// each point, and the output transform, so that what lies between them never leaves its cache.
#include "base/sizes.hpp"
#include "kernels/cpu/convolution/filters.hpp"

namespace hr::cpu {
namespace {

// More tiles share each fetch of the filters, and fewer keep a block in L2.
int64_t tiles_per_block(const Convolution& conv, const Tiles& tiles) {
  constexpr int64_t kBlockFloats = 128 << 10;
  const int64_t floats_per_tile = tiles.points() * (conv.in_channels + simd().tile_columns);
  // With many channels no useful block fits, and the filters come from further away.
  const int64_t least = std::clamp<int64_t>(conv.in_channels / 8, 24, 66);
  return std::clamp<int64_t>(kBlockFloats / floats_per_tile, least, 192);
}

float* row_of_point(const Points& points, int64_t point, int64_t item) {
  return points.data + point * points.point_stride + item * points.item_stride;
}

// Takes one block of tiles through some panels.
void convolve_block(const Convolution& conv, const Tiles& tiles, const Filters& filters,
                    const Images& x, const TileBlock& block, Range panels, const Target& target) {
  const SimdKernels& table = simd();
  PhaseClock clock(conv.phases);
  const SlicedPoints inputs = tiles.transform_inputs(x, block, filters.sources());
  const Points sums = tiles.reserve(Buffer::sums, 1, block.size(), table.tile_columns).first;
  clock.lap(&PhaseSeconds::input);
  const int64_t depths = filters.sources().count();
  for (int64_t slice = panels.first * depths; slice < panels.end() * depths; ++slice) {
    const int64_t following = slice + 1 < panels.end() * depths ? slice + 1 : panels.first * depths;
    const Range channels = filters.targets()[slice / depths];
    PanelProduct product{.columns = round_up(channels.size, table.lanes),
                         .depth = filters.sources()[slice % depths].size,
                         .a_stride = inputs.first.item_stride,
                         .panel = filters.get(slice),
                         .epilogue = {sums.data, sums.item_stride, slice % depths > 0}};
    const Points left = inputs[slice % depths];
    if (filters.are_fresh()) clock.lap(&PhaseSeconds::filters);
    for (int64_t point = 0; point < tiles.points(); ++point) {
      if (filters.are_fresh()) {
        filters.prefetch(following, tiles.points(), point);
      } else {
        product.upcoming = point + 1 < tiles.points() ? product.panel + filters.point_stride()
                                                      : filters.get(following);
      }
      const Range items = block.items_that_need(point);
      product.rows = items.size;
      product.a = row_of_point(left, point, items.first);
      product.epilogue.c = row_of_point(sums, point, items.first);
      if (items.size > 0) table.multiply_panel(product);
      product.panel += filters.point_stride();
    }
    clock.lap(&PhaseSeconds::product);
    if (slice % depths + 1 < depths) continue;
    tiles.transform_outputs(sums, block, channels, target);
    clock.lap(&PhaseSeconds::output);
  }
}

void convolve(const Convolution& conv, const Images& x, const float* weights, bool backward,
              const Target& target, KernelContext& context) {
  const Tiles tiles(conv);
  const Filters filters(conv, tiles, weights, backward, context);
  const int64_t most_tiles =
      filters.are_fresh() ? Filters::kMostTilesIfFresh : tiles_per_block(conv, tiles);
  const Partition partition(tiles.count(), most_tiles, filters.targets().count(),
                            threads_for(conv));
  run_tasks(conv, partition.tasks(), [&](int64_t task) {
    convolve_block(conv, tiles, filters, x, tiles.block(partition.rows_of(task)),
                   partition.panels_of(task), target);
  });
}

void forward(const Convolution& conv, const Images& x, const float* weights, const Target& target,
             KernelContext& context) {
  convolve(conv, x, weights, false, target, context);
}

void input_gradient(const Convolution& conv, const Images& dy, const float* weights,
                    const Target& dx, KernelContext& context) {
  convolve(reversed(conv), dy, weights, true, dx, context);
}

// Transforms the sums of these channels back, into their place among the weights.
void write_gradient(const Convolution& conv, const Tiles& tiles, const Points& sums, Range sources,
                    Range targets, float* dweights) {
  const int64_t columns = simd().tile_columns;
  const int64_t taps = taps_of(conv);
  float* const filters = task_buffer(Buffer::filters, sources.size * taps * columns);
  tiles.routines().filter_gradient(sums, sources.size, targets.size, filters);
  simd().transpose(filters, columns,
                   dweights + (targets.first * conv.in_channels + sources.first) * taps,
                   conv.in_channels * taps, sources.size * taps, targets.size);
}

// One task of the weights' gradient: some of both channels, summed over a part of the tiles while
// they are still points, and transformed back once.
void sum_gradient(const Convolution& conv, const Tiles& tiles, const Images& x, const Images& dy,
                  const Cut& blocks, const Cut& sources, const Cut& targets, float* dweights) {
  PhaseClock clock(conv.phases);
  // Sums that one block completes need not outlive their slice.
  const bool lasting = blocks.count() > 1;
  const SlicedPoints all_sums = tiles.reserve(
      Buffer::sums, lasting ? targets.count() * sources.count() : 1, sources.size, targets.size);
  for (int64_t index = 0; index < blocks.count(); ++index) {
    const TileBlock block = tiles.block(blocks[index]);
    const SlicedPoints inputs = tiles.transform_inputs(x, block, sources);
    for (int64_t panel = 0; panel < targets.count(); ++panel) {
      const Points slopes = tiles.transform_gradients(dy, block, targets[panel]);
      clock.lap(&PhaseSeconds::input);
      for (int64_t slice = 0; slice < sources.count(); ++slice) {
        const Points sums = all_sums[lasting ? panel * sources.count() + slice : 0];
        for (int64_t point = 0; point < tiles.points(); ++point) {
          const Range items = block.items_that_need(point);
          routines().multiply_outer({.rows = sources[slice].size,
                                     .columns = targets[panel].size,
                                     .depth = items.size,
                                     .a = row_of_point(inputs[slice], point, items.first),
                                     .a_stride = inputs.first.item_stride,
                                     .panel = row_of_point(slopes, point, items.first),
                                     .c = row_of_point(sums, point, 0),
                                     .accumulate = index > 0});
        }
        clock.lap(&PhaseSeconds::product);
        if (index + 1 < blocks.count()) continue;
        write_gradient(conv, tiles, sums, sources[slice], targets[panel], dweights);
        clock.lap(&PhaseSeconds::output);
      }
    }
  }
}

void weight_gradient(const Convolution& conv, const Images& x, const Images& dy, float* dweights) {
  constexpr int64_t kFewTiles = 132;  // So many are one block, whose sums need not last.
  constexpr int64_t kLeastTilesOfPart = 192;
  constexpr int64_t kBlockPoints = int64_t{64} * 36;
  constexpr int64_t kTaskChannels = 128;
  constexpr int64_t kSliceChannels = 64;
  const Tiles tiles(conv);
  const int64_t columns = simd().tile_columns;
  const bool few = tiles.count() <= kFewTiles;
  const Cut down = Cut::evenly({0, conv.in_channels}, kTaskChannels * (few ? 2 : 1), kLineFloats);
  const Cut across = Cut::evenly({0, conv.out_channels}, kTaskChannels, columns);
  const int64_t most_tiles = few ? kFewTiles : std::min(kBlockPoints / tiles.points(), kFewTiles);
  const auto task = [&](int64_t block, Range part, float* sum) {
    sum_gradient(conv, tiles, x, dy, Cut::evenly(part, most_tiles, 1),
                 Cut::evenly(down[block % down.count()], kSliceChannels, kLineFloats),
                 {across[block / down.count()], columns}, sum);
  };
  sum_in_parts(conv, tiles.count(), kLeastTilesOfPart, down.count() * across.count(), dweights,
               weight_count(conv), task);
}

}  // namespace

constexpr ConvolutionAlgorithm kWinogradConvolution = {forward, input_gradient, weight_gradient};

}  // namespace hr::cpu
