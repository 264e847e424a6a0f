// The arguments of the pooling kernels, and the geometry that the back ends share.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/window.hpp"

namespace hr {

enum class PoolKind : uint8_t {
  max,
  mean,           // Of the taps that fall on the input.
  padded_mean,    // Those on the declared padding count too, as zeros.
  adaptive_mean,  // The windows share the input out evenly. Only the axes' extents matter.
};

// Over images in the back end's own layout, whose sides are not 0.
struct Pool {
  PoolKind kind = PoolKind::max;
  int64_t batch = 0;
  int64_t channels = 0;
  Window window;
};

// The inputs that one output reads along an axis: from `first`, `dilation` apart, below `end`.
struct PoolTaps {
  int64_t first;
  int64_t end;
  float divisor;  // This axis's factor of what a mean divides by.
};

// The outputs [first, end) whose windows span one input. With a dilation, some may step over it.
struct PoolReaders {
  int64_t first;
  int64_t end;
};

// How many taps lie within `distance` positions, if the first position has one.
HR_PORTABLE int64_t taps_within(const WindowAxis& axis, int64_t distance) {
  if (distance <= 0) return 0;
  return axis.dilation == 1 ? distance : (distance - 1) / axis.dilation + 1;
}

HR_PORTABLE PoolTaps taps_of(PoolKind kind, const WindowAxis& axis, int64_t output) {
  if (kind == PoolKind::adaptive_mean) {
    const int64_t first = output * axis.input / axis.output;
    const int64_t end = ((output + 1) * axis.input - 1) / axis.output + 1;
    return {first, end, static_cast<float>(end - first)};
  }
  const int64_t start = output * axis.stride - axis.before;
  const int64_t stop = start + (axis.kernel - 1) * axis.dilation + 1;
  const int64_t first = start + taps_within(axis, -start) * axis.dilation;
  const int64_t end = stop < axis.input ? stop : axis.input;
  const int64_t padded_end = stop < axis.input + axis.after ? stop : axis.input + axis.after;
  const int64_t counted =
      taps_within(axis, kind == PoolKind::padded_mean ? padded_end - start : end - first);
  return {first, end, static_cast<float>(counted > 0 ? counted : 1)};
}

HR_PORTABLE PoolReaders readers_of(PoolKind kind, const WindowAxis& axis, int64_t input) {
  if (kind == PoolKind::adaptive_mean) {
    return {input * axis.output / axis.input, ((input + 1) * axis.output - 1) / axis.input + 1};
  }
  const int64_t padded = input + axis.before;
  const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
  const int64_t end = padded / axis.stride + 1;
  return {padded < reach ? 0 : (padded - reach) / axis.stride + 1,
          end < axis.output ? end : axis.output};
}

// For an input that the window spans.
HR_PORTABLE bool is_tap(const WindowAxis& axis, const PoolTaps& taps, int64_t input) {
  return axis.dilation == 1 || (input - taps.first) % axis.dilation == 0;
}

// Where a max pool starts looking: row * width + column, or -1 if the window misses every input.
HR_PORTABLE int32_t first_position(const Pool& pool, const PoolTaps& rows,
                                   const PoolTaps& columns) {
  if (rows.first >= rows.end || columns.first >= columns.end) return -1;
  return static_cast<int32_t>(rows.first * pool.window.width.input + columns.first);
}

namespace kernel {

// A max pool propagates NaN. Unless `positions` is null, it notes there where each result lies in
// its channel of its image: the first place, among equals. A mean has no positions.
inline constinit Kernel<void(const Pool& pool, Input x, Output y, int32_t* positions)> pool{"pool"};
inline constinit Kernel<void(const Pool& pool, Input dy, const int32_t* positions, Output dx)>
    pool_gradient{"pool_gradient"};

}  // namespace kernel

}  // namespace hr
