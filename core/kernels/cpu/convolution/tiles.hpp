// Winograd's tiles of a convolution, numbered through the batch row by row.
#pragma once

#include <chrono>

#include "kernels/cpu/convolution/algorithms.hpp"
#include "kernels/cpu/convolution/tile_block.hpp"

namespace hr::cpu {

// Slices of channels, each with all its points together, so that a product reads on and on.
struct SlicedPoints {
  Points first;
  int64_t stride;

  Points operator[](int64_t slice) const {
    return {first.data + slice * stride, first.point_stride, first.item_stride};
  }
};

class Tiles {
 public:
  explicit Tiles(const Convolution& conv);

  int64_t count() const { return conv_.batch * down_.tiles * across_.tiles; }
  int64_t points() const { return down_.points * across_.points; }
  TileBlock block(Range tiles) const { return {down_, across_, tiles}; }
  const WinogradRoutines& routines() const { return routines_; }

  // For all points of `items` rows. The first has no memory, and the second the task's.
  SlicedPoints lay_out(int64_t items, int64_t item_stride) const;
  SlicedPoints reserve(Buffer buffer, int64_t slices, int64_t items, int64_t item_stride) const;

  // The first gives the left operand of a product, and the second, for one panel, the right.
  SlicedPoints transform_inputs(const Images& x, const TileBlock& tiles, const Cut& channels) const;
  Points transform_gradients(const Images& dy, const TileBlock& tiles, Range channels) const;
  void transform_outputs(Points from, const TileBlock& tiles, Range channels,
                         const Target& target) const;

 private:
  // Calls visit(outputs, run) on pieces of the tiles and channels that are small enough to be
  // transposed in the cache, if `images` need that. The run lacks its image, and where it starts.
  void for_each_run(const Images& images, const TileBlock& tiles, Range channels, Points points,
                    FunctionRef<void(const Region&, const TileRun&)> visit) const;

  const Convolution& conv_;
  const WinogradRoutines& routines_;
  TileAxis down_;
  TileAxis across_;
};

// Shares out a task's time between the phases, if the call is being profiled.
class PhaseClock {
 public:
  explicit PhaseClock(PhaseSeconds* totals) : totals_(totals) {
    if (totals_ != nullptr) since_ = Clock::now();
  }

  // The time since the last lap was spent in this phase.
  void lap(double PhaseSeconds::* phase);

 private:
  using Clock = std::chrono::steady_clock;

  PhaseSeconds* totals_;
  Clock::time_point since_;
};

}  // namespace hr::cpu
