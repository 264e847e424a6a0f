// The forward pass of layers whose groups fit in a vector, a vector of channels at a time.
#pragma once

#include "kernels/cpu/simd/finish.hpp"
#include "kernels/cpu/simd/microkernel.hpp"

namespace hr::cpu {
namespace {

// Neighbouring outputs, whose sums are in registers while their inputs pass by, once each.
constexpr int kSlidingOutputs = 8;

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

// Adds `Taps` neighbouring taps. The inputs lie `spacing` apart from `offset` on, and each output
// is `Stride` of them further. Those that are not below `limit` are padding, or are not needed.
template <int Taps, int Stride, class ReadInput, class ReadTap>
HR_INLINE void slide(Vec (&sums)[kSlidingOutputs], int64_t offset, int64_t spacing, int64_t limit,
                     ReadInput read_input, ReadTap next_tap) {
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

// A kernel's rows are taken `Taps` at a time, and what is left of them tap by tap. With `Taps` of
// 1, the stride and the dilation may be any.
template <int Taps, int Stride, bool Grouped>
HR_STRIP_LOOP void filter_run(const DepthwiseRun& given, const Finish& given_finish) {
  const DepthwiseRun run = given;
  const Finish finish = given_finish;
  const Pixels& image = run.windows.image;
  const auto [height, width] = *run.windows.window;
  const int64_t pixel = image.pixel_stride;
  const int64_t reach = (width.kernel - 1) * width.dilation + 1;
  const int64_t row_of_taps = width.kernel * run.tap_stride;
  for (int64_t first = 0; first < run.windows.count; first += kSlidingOutputs) {
    const int64_t count = smaller(kSlidingOutputs, run.windows.count - first);
    const int64_t left = run.windows.left + first * width.stride;
    const int64_t end = smaller(image.width, left + (count - 1) * width.stride + reach);
    const int64_t limit = end > 0 ? end * pixel : 0;
    for_each_vector(0, image.channels, [&](int64_t channel, int64_t lanes) HR_INLINED {
      Vec sums[kSlidingOutputs] = {};
      const float* taps = run.taps + channel;
      for (int member = 0; member < (Grouped ? run.group : 1); ++member) {
        const Ints sources = group_starts(run.group, LaneIndices{}) + member;
        for (int64_t i = 0, y = run.windows.top; i < height.kernel;
             ++i, y += height.dilation, taps += row_of_taps) {
          if (!is_below(y, image.height)) continue;
          const float* const row = image.data + y * image.row_stride + channel;
          const auto read_input = [&](int64_t offset) HR_INLINED {
            const Vec x = load(row + offset, lanes);
            return Grouped ? pick_lanes(x, sources) : x;
          };
          const float* tap = taps;
          const auto next_tap = [&]() HR_INLINED {
            const Vec weight = load(tap, lanes);
            tap = opaque(tap + run.tap_stride);
            return weight;
          };
          int64_t offset = left * pixel;
          int64_t rest = width.kernel;
          for (; Taps > 1 && rest >= Taps; rest -= Taps, offset += Taps * pixel) {
            slide<Taps, Stride>(sums, offset, pixel, limit, read_input, next_tap);
          }
          for (; rest > 0; --rest, offset += width.dilation * pixel) {
            slide<1, 1>(sums, offset, width.stride * pixel, limit, read_input, next_tap);
          }
        }
      }
      const Finisher finisher(finish, run.y, channel, lanes);
      int64_t place = first * run.y_stride;
      HR_UNROLL
      for (int n = 0; n < kSlidingOutputs; ++n, place = opaque(place + run.y_stride)) {
        if (n < count) finisher.put(place, sums[n]);
      }
    });
  }
}

template <int Stride>
HR_INLINE void filter_at_stride(const DepthwiseRun& run, const Finish& finish) {
  const int64_t kernel = run.windows.window->width.kernel;
  if (run.group > 1) return filter_run<3, Stride, true>(run, finish);
  if (kernel >= 7) return filter_run<7, Stride, false>(run, finish);
  if (kernel >= 5) return filter_run<5, Stride, false>(run, finish);
  filter_run<3, Stride, false>(run, finish);
}

void depthwise(const DepthwiseRun& run, const Finish& finish) {
  const WindowAxis& width = run.windows.window->width;
  if (width.dilation == 1 && width.stride == 1) return filter_at_stride<1>(run, finish);
  if (width.dilation == 1 && width.stride == 2) return filter_at_stride<2>(run, finish);
  if (run.group > 1) return filter_run<1, 1, true>(run, finish);
  filter_run<1, 1, false>(run, finish);
}

}  // namespace
}  // namespace hr::cpu
