// Inputs that lie a stride apart are read by the same taps. So a convolution's input gradient falls
// into phases of stride 1 over dy, and no product is spent on the zeros between dy's elements.
#pragma once

#include <vector>

#include "kernels/window.hpp"

namespace hr {

// Along one axis, a part of a pass that is a plain sliding window: it makes every `output_step`-th
// output from `first_output` on, with every `tap_step`-th tap from `first_tap` on.
struct WindowPhase {
  WindowAxis axis;
  int64_t first_output = 0;
  int64_t output_step = 1;
  int64_t first_tap = 0;
  int64_t tap_step = 1;
};

// The gradient has one part for each pair of a row's phase and a column's.
struct GradientPhases {
  explicit GradientPhases(const Window& window);

  std::vector<WindowPhase> rows;
  std::vector<WindowPhase> columns;
  bool leave_gaps;  // Some inputs are in no phase, as no tap reads them. Their gradient is 0.
};

}  // namespace hr
