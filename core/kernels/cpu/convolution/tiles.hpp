// Winograd's tiles of a convolution, numbered through the batch row by row.
#pragma once

#include <chrono>

#include "kernels/cpu/convolution/algorithms.hpp"

namespace hr::cpu {

class Tiles {
 public:
  explicit Tiles(const Convolution& conv);

  int64_t count() const { return conv_.batch * down_ * across_; }
  int64_t points() const { return side_ * (flat_ ? 1 : side_); }
  const WinogradRoutines& routines() const { return routines_; }

  // Room for all points of `items` rows each, in the calling thread's memory.
  Points reserve(Buffer buffer, int64_t items, int64_t item_stride) const;
  Points at(float* data, int64_t point_stride, int64_t item_stride) const {
    return {data, point_stride, item_stride, flat_};
  }

  void transform_inputs(const Images& x, Range tiles, Range channels, Points to) const;
  void transform_gradients(const Images& dy, Range tiles, Range channels, Points to) const;
  void transform_outputs(Points from, Range tiles, Range channels, const Target& target) const;

 private:
  // Calls visit(outputs, run) on pieces of the tiles and channels that are small enough to be
  // transposed in the cache, if `images` need that. The run lacks its image, and where it starts.
  void for_each_run(const Images& images, Range tiles, Range channels, Points points,
                    FunctionRef<void(const Region&, TileRun)> visit) const;

  const Convolution& conv_;
  const WinogradRoutines& routines_;
  bool flat_;
  int64_t side_;  // Of a tile of inputs.
  int64_t tile_height_;
  int64_t down_;
  int64_t across_;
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
