#include "kernels/cpu/convolution/tiles.hpp"

#include <atomic>

#include "base/sizes.hpp"
#include "tune.hpp"

namespace hr::cpu {

Tiles::Tiles(const Convolution& conv)
    : conv_(conv),
      routines_(cpu::routines().winograd[conv.tile / 2 - 1][conv.window.width.kernel == 5 ? 1 : 0]),
      flat_(conv.window.height.kernel == 1),
      side_(conv.tile + conv.window.width.kernel - 1),
      tile_height_(flat_ ? 1 : conv.tile),
      down_(divide_up(conv.window.height.output, tile_height_)),
      across_(divide_up(conv.window.width.output, conv.tile)) {}

Points Tiles::reserve(Buffer buffer, int64_t items, int64_t item_stride) const {
  const int64_t point_stride = odd_lines(items * item_stride);
  return at(task_buffer(buffer, points() * point_stride), point_stride, item_stride);
}

void Tiles::for_each_run(const Images& images, Range tiles, Range channels, Points points,
                         FunctionRef<void(const Region&, TileRun)> visit) const {
  const int64_t step = images.in_place() ? channels.size : tune("STEP", 16);
  for_each_rectangle(tiles, down_, across_, 1, [&](const Region& grid, int64_t first) {
    Region outputs{grid.image,
                   {grid.rows.first * tile_height_, tile_height_},
                   {grid.columns.first * conv_.tile, grid.columns.size * conv_.tile}};
    for (int64_t channel = 0; channel < channels.size; channel += step) {
      outputs.channels = {channels.first + channel, std::min(step, channels.size - channel)};
      TileRun run{.tiles = grid.columns.size, .points = points};
      run.points.data += first * points.item_stride + channel;
      visit(outputs, run);
    }
  });
}

namespace {

Region clipped(Region region, const Images& images) {
  region.rows = region.rows.clipped(images.height());
  region.columns = region.columns.clipped(images.width());
  return region;
}

}  // namespace

void Tiles::transform_inputs(const Images& x, Range tiles, Range channels, Points to) const {
  for_each_run(x, tiles, channels, to, [&](const Region& outputs, TileRun run) {
    const Region seen = x.seen_by(conv_.window, outputs);
    run.image = x.read(seen, Buffer::input);
    run.top = outputs.rows.first - conv_.window.height.before - seen.rows.first;
    run.left = outputs.columns.first - conv_.window.width.before - seen.columns.first;
    routines_.input(run);
  });
}

void Tiles::transform_gradients(const Images& dy, Range tiles, Range channels, Points to) const {
  for_each_run(dy, tiles, channels, to, [&](const Region& outputs, TileRun run) {
    run.image = dy.read(clipped(outputs, dy), Buffer::input);
    routines_.output_gradient(run);
  });
}

void Tiles::transform_outputs(Points from, Range tiles, Range channels,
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
