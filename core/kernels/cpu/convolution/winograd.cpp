// Winograd's algorithm. A task takes a block of tiles through the input transform, one product for
// each point, and the output transform, so that what lies between them never leaves its cache.
#include "base/sizes.hpp"
#include "kernels/cpu/convolution/tiles.hpp"
#include "tune.hpp"

namespace hr::cpu {
namespace {

// (panels of output channels, points, input channels, tile_columns): the order in which a task
// reads them, so that they stream from wherever they are.
class Filters {
 public:
  // With `backward`, `conv` is the reverse of the convolution that the weights belong to.
  Filters(const Convolution& conv, const Tiles& tiles, const float* weights, bool backward,
          WeightCache& cache)
      : point_stride_(odd_lines(conv.in_channels * simd().tile_columns)),
        points_(tiles.points()),
        panels_(divide_up(conv.out_channels, simd().tile_columns)) {
    const auto form = backward ? WeightCache::filters_backward : WeightCache::filters_forward;
    data_ =
        cache.get(weights, {form, conv.tile, conv.in_channels, conv.out_channels, taps_of(conv)},
                  checked_multiply(panels_ * points_, point_stride_),
                  [&](float* data) { transform(conv, tiles, weights, backward, data); });
  }

  int64_t panels() const { return panels_; }
  const float* at(int64_t panel, int64_t point) const {
    return data_.get() + (panel * points_ + point) * point_stride_;
  }

 private:
  void transform(const Convolution& conv, const Tiles& tiles, const float* weights, bool backward,
                 float* data) const {
    constexpr int64_t kSources = 32;  // Of a task.
    const int64_t columns = simd().tile_columns;
    const int64_t blocks = divide_up(conv.in_channels, kSources);
    const int64_t source_stride = taps_of(conv) * (backward ? conv.out_channels : 1);
    const int64_t target_stride = taps_of(conv) * (backward ? 1 : conv.in_channels);
    run_tasks(conv, panels_ * blocks, [&](int64_t task) {
      PhaseClock clock(conv.phases);
      const Range sources = block_of(conv.in_channels, kSources, task % blocks);
      const Range targets = block_of(conv.out_channels, columns, task / blocks);
      float* const to = data + task / blocks * points_ * point_stride_ + sources.first * columns;
      tiles.routines().filters(
          {.weights = weights + sources.first * source_stride + targets.first * target_stride,
           .sources = sources.size,
           .source_stride = source_stride,
           .targets = targets.size,
           .target_stride = target_stride,
           .turned = backward,
           .points = tiles.at(to, point_stride_, columns)});
      clock.lap(&PhaseSeconds::filters);
    });
  }

  int64_t point_stride_;
  int64_t points_;
  int64_t panels_;
  std::shared_ptr<const float> data_;
};

// More tiles share each fetch of the filters, and fewer keep a block in L2.
int64_t tiles_per_block(const Convolution& conv, const Tiles& tiles) {
  const int64_t floats_per_tile = tiles.points() * (conv.in_channels + simd().tile_columns);
  return std::clamp<int64_t>((tune("BLOCK", 128) << 10) / floats_per_tile, tune("LEAST", 36), 192);
}

void convolve(const Convolution& conv, const Images& x, const float* weights, bool backward,
              const Target& target, WeightCache& cache) {
  const SimdKernels& table = simd();
  const Tiles tiles(conv);
  const Filters filters(conv, tiles, weights, backward, cache);
  const Partition partition(tiles.count(), tiles_per_block(conv, tiles), filters.panels(),
                            threads_for(conv));
  run_tasks(conv, partition.tasks(), [&](int64_t task) {
    PhaseClock clock(conv.phases);
    const Range block = partition.rows_of(task);
    const Range panels = partition.panels_of(task);
    const Points inputs = tiles.reserve(Buffer::left, block.size, odd_lines(conv.in_channels));
    const Points sums = tiles.reserve(Buffer::sums, block.size, table.tile_columns);
    tiles.transform_inputs(x, block, {0, conv.in_channels}, inputs);
    clock.lap(&PhaseSeconds::input);
    for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
      const Range channels = block_of(conv.out_channels, table.tile_columns, panel);
      for (int64_t point = 0; point < tiles.points(); ++point) {
        const bool last = panel + 1 == panels.end() && point + 1 == tiles.points();
        table.multiply_panel(
            {.rows = block.size,
             .columns = round_up(channels.size, table.lanes),
             .depth = conv.in_channels,
             .a = inputs.data + point * inputs.point_stride,
             .a_stride = inputs.item_stride,
             .panel = filters.at(panel, point),
             .upcoming = last ? filters.at(panels.first, 0) : filters.at(panel, point + 1),
             .epilogue = {sums.data + point * sums.point_stride, sums.item_stride}});
      }
      clock.lap(&PhaseSeconds::product);
      tiles.transform_outputs(sums, block, channels, target);
      clock.lap(&PhaseSeconds::output);
    }
  });
}

void forward(const Convolution& conv, const Images& x, const float* weights, const Target& target,
             WeightCache& cache) {
  convolve(conv, x, weights, false, target, cache);
}

void input_gradient(const Convolution& conv, const Images& dy, const float* weights,
                    const Images& dx, WeightCache& cache) {
  convolve(reversed(conv), dy, weights, true, {dx, dx}, cache);
}

// One task of the weights' gradient: a block of both channels, summed over some of the tiles while
// it is still points, and transformed back once.
void sum_gradient(const Convolution& conv, const Tiles& tiles, const Images& x, const Images& dy,
                  Range part, Range sources, Range targets, float* dweights) {
  const SimdKernels& table = simd();
  const int64_t columns = table.tile_columns;
  const int64_t panels = divide_up(targets.size, columns);
  const auto channels_of = [&](int64_t panel) {
    const Range channels = block_of(targets.size, columns, panel);
    return Range{targets.first + channels.first, channels.size};
  };
  PhaseClock clock(conv.phases);
  const Points sums = tiles.reserve(Buffer::sums, panels * sources.size, columns);
  const int64_t blocks = divide_up(part.size, tune("GT", 48) * (sums.flat ? 3 : 1));
  for (int64_t index = 0; index < blocks; ++index) {
    Range block = part_of(part.size, blocks, index);
    block.first += part.first;
    const Points inputs = tiles.reserve(Buffer::left, block.size, odd_lines(sources.size));
    const Points slopes = tiles.reserve(Buffer::right, block.size, columns);
    tiles.transform_inputs(x, block, sources, inputs);
    for (int64_t panel = 0; panel < panels; ++panel) {
      tiles.transform_gradients(dy, block, channels_of(panel), slopes);
      clock.lap(&PhaseSeconds::input);
      for (int64_t point = 0; point < tiles.points(); ++point) {
        routines().multiply_outer(
            {.rows = sources.size,
             .columns = channels_of(panel).size,
             .depth = block.size,
             .a = inputs.data + point * inputs.point_stride,
             .a_stride = inputs.item_stride,
             .panel = slopes.data + point * slopes.point_stride,
             .c = sums.data + point * sums.point_stride + panel * sources.size * columns,
             .accumulate = index > 0});
      }
      clock.lap(&PhaseSeconds::product);
    }
  }
  const int64_t taps = taps_of(conv);
  float* const filters = task_buffer(Buffer::filters, sources.size * taps * columns);
  for (int64_t panel = 0; panel < panels; ++panel) {
    const Range channels = channels_of(panel);
    Points from = sums;
    from.data += panel * sources.size * columns;
    tiles.routines().filter_gradient(from, sources.size, channels.size, filters);
    table.transpose(filters, columns,
                    dweights + (channels.first * conv.in_channels + sources.first) * taps,
                    conv.in_channels * taps, sources.size * taps, channels.size);
  }
  clock.lap(&PhaseSeconds::output);
}

void weight_gradient(const Convolution& conv, const Images& x, const Images& dy, float* dweights) {
  const int64_t kSources = tune("GC", 128);
  const int64_t kTargets = tune("GK", 128);
  const Tiles tiles(conv);
  const int64_t down = divide_up(conv.in_channels, kSources);
  const int64_t across = divide_up(conv.out_channels, kTargets);
  sum_in_parts(conv, tiles.count(), tune("GP", 192), down * across, dweights, weight_count(conv),
               [&](int64_t block, Range part, float* sum) {
                 sum_gradient(conv, tiles, x, dy, part,
                              block_of(conv.in_channels, kSources, block % down),
                              block_of(conv.out_channels, kTargets, block / down), sum);
               });
}

}  // namespace

constexpr ConvolutionAlgorithm kWinogradConvolution = {forward, input_gradient, weight_gradient};

}  // namespace hr::cpu
