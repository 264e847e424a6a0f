#include "kernels/cpu/convolution/phases.hpp"

#include <numeric>

#include "base/sizes.hpp"

namespace hr::cpu {
namespace {

// How many of 0, step, 2 step, ... are below `limit`.
int64_t steps_below(int64_t limit, int64_t step) {
  return divide_up(std::max<int64_t>(limit, 0), step);
}

}  // namespace

std::vector<Phase> phases_of(const WindowAxis& axis) {
  std::vector<Phase> phases(std::min(axis.stride, axis.input));
  for (int64_t first = 0; Phase& phase : phases) {
    phase.first = first++;
    phase.window = {.input = axis.output,
                    .output = steps_below(axis.input - phase.first, axis.stride),
                    .kernel = 0,
                    .dilation = axis.dilation / std::gcd(axis.dilation, axis.stride)};
  }
  for (int64_t tap = axis.kernel - 1; tap >= 0; --tap) {
    const int64_t input = tap * axis.dilation - axis.before;  // That it reads for output 0.
    const int64_t first = (input % axis.stride + axis.stride) % axis.stride;
    if (first >= axis.input) continue;
    Phase& phase = phases[first];
    if (phase.window.kernel++ == 0) phase.window.before = (input - first) / axis.stride;
    phase.taps.push_back(tap);
  }
  return phases;
}

Range outputs_among(const Phase& phase, const WindowAxis& axis, Range inputs) {
  const int64_t first = steps_below(inputs.first - phase.first, axis.stride);
  return {first, steps_below(inputs.end() - phase.first, axis.stride) - first};
}

Range readers_of(const WindowAxis& axis, Range inputs) {
  const int64_t reach = (axis.kernel - 1) * axis.dilation;
  const int64_t first = steps_below(inputs.first + axis.before - reach, axis.stride);
  const int64_t end = steps_below(inputs.end() + axis.before, axis.stride);
  return Range{first, end - first}.clipped(axis.output);
}

}  // namespace hr::cpu
