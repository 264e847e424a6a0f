// A stand-in for the grid-wide barrier of a cooperative launch.
#pragma once

#include "device_builtins.h"

namespace cooperative_groups {

struct grid_group {
  void sync() const { emulator::grid_barrier(); }
};

inline grid_group this_grid() { return {}; }

}  // namespace cooperative_groups
