// The forward pass of layers whose groups fit in a vector, a vector of channels at a time.
#pragma once

#include "kernels/cpu/simd/finish.hpp"
#include "kernels/cpu/simd/microkernel.hpp"
#include "kernels/cpu/simd/sliding.hpp"

namespace hr::cpu {
namespace {

// Each lane gets the lane of `value` that `sources` names.
HR_INLINE Vec pick_lanes(Vec value, Ints sources) {
#if HR_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_permutexvar_ps(0xFFFF, __builtin_bit_cast(__m512i, sources), value);
#elif HR_LANES == 8 && defined(__AVX2__)
  return _mm256_permutevar8x32_ps(value, __builtin_bit_cast(__m256i, sources));
#else
  Vec picked;
  for (int lane = 0; lane < kLanes; ++lane) picked[lane] = value[sources[lane]];
  return picked;
#endif
}

// For each lane, the first one of its group. `group` is a power of two.
template <int... Lane>
HR_INLINE Ints group_starts(int64_t group, std::integer_sequence<int, Lane...> /*lanes*/) {
  return Ints{Lane...} & -static_cast<int32_t>(group);
}

// One vector of channels of neighbouring outputs. The inputs of a row are those from `offset` on
// that are below `limit`.
template <int Taps, int Stride, bool Grouped>
HR_INLINE void filter_strip(SlidingSums& sums, const DepthwiseRun& run, const Window& window,
                            int64_t top, int64_t offset, int64_t limit, int64_t channel,
                            int64_t lanes) {
  const Pixels& image = run.windows.image;
  const float* tap = run.taps + channel;
  const auto next_tap = [&]() HR_INLINED {
    const Vec weight = load(tap, lanes);
    tap = opaque(tap + run.tap_stride);
    return weight;
  };
  for (int member = 0; member < (Grouped ? run.group : 1); ++member) {
    const Ints sources = group_starts(run.group, LaneIndices{}) + member;
    for (int64_t i = window.height.kernel, y = top; i > 0; --i, y += window.height.dilation) {
      if (!is_below(y, image.height)) [[unlikely]] {
        tap += window.width.kernel * run.tap_stride;
        continue;
      }
      const float* const row = opaque(image.data + y * image.row_stride + channel);
      const auto read_input = [&](int64_t place) HR_INLINED {
        const Vec x = load(row + place, lanes);
        return Grouped ? pick_lanes(x, sources) : x;
      };
      slide<Taps, Stride>(sums, window.width, offset, image.pixel_stride, limit, read_input,
                          next_tap);
    }
  }
}

// A strip goes down the rows before it moves on, so the rows that its windows share are in L1.
template <int Taps, int Stride, bool Grouped>
HR_STRIP_LOOP void filter_run(const DepthwiseRun& run, const Finish& finish) {
  const Window& window = *run.windows.window;
  const WindowAxis& width = window.width;
  const Pixels& image = run.windows.image;
  const float* upcoming_x = run.upcoming_x;
  const float* upcoming_y = run.upcoming_y;
  for (int64_t first = 0; first < run.windows.count; first += kSlidingOutputs) {
    const int64_t count = smaller(kSlidingOutputs, run.windows.count - first);
    const int64_t left = run.windows.left + first * width.stride;
    const int64_t end = left + (count - 1) * width.stride + (width.kernel - 1) * width.dilation + 1;
    const int64_t limit = end > 0 ? smaller(end, image.width) * image.pixel_stride : 0;
    for_each_vector(0, image.channels, [&](int64_t channel, int64_t lanes) HR_INLINED {
      const Finisher finisher(finish, run.y, channel, lanes);
      for (int64_t row = 0; row < run.rows; ++row) {
        if (upcoming_x != nullptr) {
          fetch_share(upcoming_x, count * lanes * Stride * Stride);
          fetch_share(upcoming_y, count * lanes);
        }
        SlidingSums sums = {};
        filter_strip<Taps, Stride, Grouped>(sums, run, window,
                                            run.windows.top + row * window.height.stride,
                                            left * image.pixel_stride, limit, channel, lanes);
        finisher.put(row * run.y_row_stride + first * run.y_stride, run.y_stride, sums, count);
      }
    });
  }
}

void depthwise(const DepthwiseRun& run, const Finish& finish) {
  with_slide(run.windows.window->width, [&]<int Taps, int Stride> {
    if (run.group == 1) return filter_run<Taps, Stride, false>(run, finish);
    filter_run<Taps == 1 ? 1 : 3, Stride, true>(run, finish);
  });
}

}  // namespace
}  // namespace hr::cpu
