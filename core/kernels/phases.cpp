#include "kernels/phases.hpp"

#include <algorithm>
#include <numeric>

#include "base/sizes.hpp"

namespace hr {
namespace {

std::vector<WindowPhase> phases_along(const WindowAxis& axis) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t period = axis.stride / common;
  std::vector<WindowPhase> phases;
  // Later taps reach an input from earlier outputs, so each phase takes its taps from the last on.
  for (int64_t tap = std::max<int64_t>(0, axis.kernel - period); tap < axis.kernel; ++tap) {
    const int64_t position = tap * axis.dilation - axis.before;  // That output 0 reads.
    const int64_t first = (position % axis.stride + axis.stride) % axis.stride;
    if (first >= axis.input) continue;
    const WindowAxis over_dy{.input = axis.output,
                             .output = divide_up(axis.input - first, axis.stride),
                             .kernel = tap / period + 1,
                             .dilation = axis.dilation / common,
                             .before = (position - first) / axis.stride};
    phases.push_back({over_dy, first, axis.stride, tap, -period});
  }
  return phases;
}

int64_t inputs_covered(const std::vector<WindowPhase>& phases) {
  int64_t count = 0;
  for (const WindowPhase& phase : phases) count += phase.axis.output;
  return count;
}

}  // namespace

GradientPhases::GradientPhases(const Window& window)
    : rows(phases_along(window.height)),
      columns(phases_along(window.width)),
      leave_gaps(inputs_covered(rows) * inputs_covered(columns) <
                 window.height.input * window.width.input) {}

}  // namespace hr
