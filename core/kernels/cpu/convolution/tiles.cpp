#include "kernels/cpu/convolution/tiles.hpp"

#include <atomic>
#include <utility>

#include "base/sizes.hpp"

namespace hr::cpu {

namespace {

// Of planes that are transposed together: a cache line of each pixel.
constexpr int64_t kTransposedChannels = 16;

const WinogradRoutines& routines_for(const Convolution& conv) {
  const int64_t width = conv.tile == kTile4x6 ? 6 : conv.tile;
  const int64_t height = conv.tile == kTile4x6 ? 4 : conv.window.height.kernel == 1 ? 1 : width;
  return *std::ranges::find_if(routines().winograd, [&](const WinogradRoutines& some) {
    return some.height == height && some.width == width && some.taps == conv.window.width.kernel;
  });
}

Region clipped(Region region, const Images& images) {
  region.rows = region.rows.clipped(images.height());
  region.columns = region.columns.clipped(images.width());
  return region;
}

TileAxis tile_axis(const WindowAxis& axis, int64_t outputs) {
  return {divide_up(axis.output, outputs), outputs + axis.kernel - 1, axis.output % outputs != 0};
}

}  // namespace

Tiles::Tiles(const Convolution& conv)
    : conv_(conv),
      routines_(routines_for(conv)),
      down_(tile_axis(conv.window.height, routines_.height)),
      across_(tile_axis(conv.window.width, routines_.width)) {}

SlicedPoints Tiles::lay_out(int64_t items, int64_t item_stride) const {
  const int64_t point_stride = odd_lines(items * item_stride);
  return {{nullptr, point_stride, item_stride}, points() * point_stride};
}

SlicedPoints Tiles::reserve(Buffer buffer, int64_t slices, int64_t items,
                            int64_t item_stride) const {
  SlicedPoints points = lay_out(items, item_stride);
  points.first.data = task_buffer(buffer, slices * points.stride);
  return points;
}

void Tiles::for_each_run(const Images& images, const TileBlock& tiles, Range channels,
                         Points points,
                         FunctionRef<void(const Region&, const TileRun&)> visit) const {
  const int64_t step = images.in_place() ? channels.size : kTransposedChannels;
  TileBlock::Items next = tiles.firsts();
  for_each_rectangle(
      tiles.tiles(), down_.tiles, across_.tiles, 1, [&](const Region& grid, int64_t) {
        int64_t& of_first = next[tiles.overhang(grid.rows.first, grid.columns.first)];
        const int64_t first = std::exchange(of_first, of_first + grid.columns.size - 1);
        const int64_t last = next[tiles.overhang(grid.rows.first, grid.columns.end() - 1)]++;
        Region outputs{grid.image,
                       {grid.rows.first * routines_.height, routines_.height},
                       {grid.columns.first * routines_.width, grid.columns.size * routines_.width}};
        for (int64_t channel = 0; channel < channels.size; channel += step) {
          outputs.channels = {channels.first + channel, std::min(step, channels.size - channel)};
          TileRun run{.tiles = grid.columns.size, .points = points, .last_item = last - first};
          run.points.data += first * points.item_stride + channel;
          visit(outputs, run);
        }
      });
}

SlicedPoints Tiles::transform_inputs(const Images& x, const TileBlock& tiles,
                                     const Cut& channels) const {
  // Rows that are a power of two apart, and longer than a panel's, would collide in the cache.
  const int64_t stride =
      channels.size > 128 ? odd_lines(channels.size) : round_up(channels.size, kLineFloats);
  const SlicedPoints points = reserve(Buffer::left, channels.count(), tiles.size(), stride);
  for (int64_t slice = 0; slice < channels.count(); ++slice) {
    for_each_run(x, tiles, channels[slice], points[slice], [&](const Region& outputs, TileRun run) {
      const Region seen = x.seen_by(conv_.window, outputs);
      run.image = x.read(seen, Buffer::input);
      run.top = outputs.rows.first - conv_.window.height.before - seen.rows.first;
      run.left = outputs.columns.first - conv_.window.width.before - seen.columns.first;
      routines_.input(run);
    });
  }
  return points;
}

Points Tiles::transform_gradients(const Images& dy, const TileBlock& tiles, Range channels) const {
  const Points to = reserve(Buffer::right, 1, tiles.size(), simd().tile_columns).first;
  for_each_run(dy, tiles, channels, to, [&](const Region& outputs, TileRun run) {
    run.image = dy.read(clipped(outputs, dy), Buffer::input);
    routines_.output_gradient(run);
  });
  return to;
}

void Tiles::transform_outputs(Points from, const TileBlock& tiles, Range channels,
                              const Target& target) const {
  for_each_run(target.y, tiles, channels, from, [&](const Region& outputs, TileRun run) {
    const Region region = clipped(outputs, target.y);
    run.image = target.y.place(region, Buffer::output);
    routines_.output(run, target.finish_for(region));
    target.y.write(region, run.image);
  });
}

void PhaseClock::lap(double PhaseSeconds::* phase) {
  if (totals_ == nullptr) return;
  const Clock::time_point now = Clock::now();
  std::atomic_ref(totals_->*phase) += std::chrono::duration<double>(now - since_).count();
  since_ = now;
}

}  // namespace hr::cpu
