// Filtering along one axis, with the sums of neighbouring outputs in registers while their inputs
// pass by, once each.
#pragma once

#include "kernels/cpu/simd/vector.hpp"
#include "kernels/cpu/simd_kernels.hpp"
#include "kernels/window.hpp"

namespace hr::cpu {
namespace {

constexpr int kSlidingOutputs = 8;
using SlidingSums = Vec[kSlidingOutputs];

// Adds `Taps` neighbouring taps. The inputs lie `spacing` apart from `offset` on, and each output
// is `Stride` of them further. Those that are not below `limit` are padding, or are not needed.
template <int Taps, int Stride, class ReadInput, class NextTap>
HR_INLINE void slide_taps(SlidingSums& sums, int64_t offset, int64_t spacing, int64_t limit,
                          ReadInput read_input, NextTap next_tap) {
  Vec weights[Taps];
  HR_UNROLL
  for (int tap = 0; tap < Taps; ++tap) weights[tap] = next_tap();
#pragma GCC unroll 32
  for (int input = 0; input < (kSlidingOutputs - 1) * Stride + Taps; ++input) {
    if (is_below(offset, limit)) [[likely]] {
      const Vec x = read_input(offset);
      HR_UNROLL
      for (int tap = 0; tap < Taps; ++tap) {
        const int output = (input - tap) / Stride;
        if (input < tap || (input - tap) % Stride != 0 || output >= kSlidingOutputs) continue;
        sums[output] = add_product(sums[output], weights[tap], x);
      }
    }
    offset = opaque(offset + spacing);
  }
}

// The same for all the taps along `axis`: `Taps` at a time, and what is left of them one by one.
template <int Taps, int Stride, class ReadInput, class NextTap>
HR_INLINE void slide(SlidingSums& sums, const WindowAxis& axis, int64_t offset, int64_t spacing,
                     int64_t limit, ReadInput read_input, NextTap next_tap) {
  int64_t rest = axis.kernel;
  if constexpr (Taps > 1) {
    do {
      slide_taps<Taps, Stride>(sums, offset, spacing, limit, read_input, next_tap);
      offset += Taps * spacing;
      rest -= Taps;
    } while (__builtin_expect(rest >= Taps, 0));
  }
  for (; __builtin_expect(rest > 0, Taps == 1); --rest, offset += axis.dilation * spacing) {
    slide_taps<1, 1>(sums, offset, axis.stride * spacing, limit, read_input, next_tap);
  }
}

// Strips read and write with a stride that the hardware does not foresee, so each vector of a strip
// fetches its share of what comes next, in the order in which that lies.
HR_INLINE void fetch_share(const float*& next, int64_t floats) {
  for (const float* const end = next + floats; next < end; next += int64_t{2} * kLineFloats) {
    __builtin_prefetch(next, 0, 2);
    __builtin_prefetch(next + kLineFloats, 0, 2);
  }
}

// Calls body.operator()<Taps, Stride>() with what `slide` is to take for this axis.
template <class Body>
HR_INLINE void with_slide(const WindowAxis& axis, Body body) {
  const auto at_stride = [&]<int Stride> {
    if (axis.kernel >= 7) return body.template operator()<7, Stride>();
    if (axis.kernel >= 5) return body.template operator()<5, Stride>();
    body.template operator()<3, Stride>();
  };
  if (axis.dilation > 1 || axis.stride > 2 || axis.kernel < 3) {
    return body.template operator()<1, 1>();
  }
  axis.stride == 1 ? at_stride.template operator()<1>() : at_stride.template operator()<2>();
}

}  // namespace
}  // namespace hr::cpu
