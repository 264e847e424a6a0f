// Sampling at arbitrary points. The taps of a block of points are found once, for all the channels.
// The places are computed as in the op's lowering, so that both choose the same pixels.
#include "kernels/grid_sample.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/weighted_sum.hpp"

namespace hr::cpu {
namespace {

constexpr int64_t kBlocTaps = 1 << 12;  // They fit the first-level cache, or nearly.

struct PixelTap {
  int64_t pixel;  // Negative outside the image.
  float weight;
};

// As std::floor, which is a call on baseline x86.
float floor_of(float x) { return std::abs(x) < 0x1p23F ? static_cast<float>(round_down(x)) : x; }

float padded_place(const GridSampling& s, float place, float length) {
  if (s.padding == GridPadding::zeros) return place;
  if (s.padding == GridPadding::reflection) {
    const float edge = s.align_corners ? 0 : -0.5F;
    const float period = 2 * std::max(s.align_corners ? length - 1 : length, 1.0F);
    const float distance = std::abs(place - edge);
    const float rest = distance - floor_of(distance / period) * period;
    place = std::min(rest, period - rest) + edge;
  }
  return std::clamp(place, 0.0F, length - 1);
}

// Writes Taps of them, for the place `given` along a side.
template <int Taps>
void find_side_taps(const GridSampling& s, float given, int64_t side, PixelTap* taps) {
  const auto length = static_cast<float>(side);
  const float unpadded =
      s.align_corners ? (given + 1) * 0.5F * (length - 1) : ((given + 1) * length - 1) * 0.5F;
  const auto pixel = [&](float at) -> int64_t {
    if (at >= 0 && at < length) return std::min(static_cast<int64_t>(at), side - 1);
    return s.padding == GridPadding::zeros ? -1 : 0;
  };
  const float place = Taps < 4 ? padded_place(s, unpadded, length) : unpadded;
  const float first = floor_of(place);
  const float past = place - first;
  const float before = 1 - past;
  if constexpr (Taps == 1) {
    taps[0] = {pixel(std::nearbyint(place)), 1};
  } else if constexpr (Taps == 2) {
    taps[0] = {pixel(first), before};
    taps[1] = {first + 1 < length ? pixel(first + 1) : -1, past};
  } else {
    constexpr float kA = -0.75F;
    const auto inner = [](float d) { return (d * (kA + 2) - (kA + 3)) * d * d + 1; };
    const float weights[] = {past * before * before * kA, inner(past), inner(before),
                             before * past * past * kA};
    for (int tap = 0; tap < Taps; ++tap) {
      taps[tap] = {pixel(padded_place(s, first + static_cast<float>(tap - 1), length)),
                   weights[tap]};
    }
  }
}

// The products of the taps of each side, made in place from the last to the first.
template <int Taps>
void find_point_taps(const GridSampling& s, const float* point, PixelTap* taps) {
  find_side_taps<Taps>(s, point[s.side_count - 1], s.sides[0], taps);
  for (int side = 1, count = Taps; side < s.side_count; ++side, count *= Taps) {
    PixelTap own[Taps];
    find_side_taps<Taps>(s, point[s.side_count - 1 - side], s.sides[side], own);
    for (int earlier = count; earlier-- > 0;) {
      const PixelTap outer = taps[earlier];
      for (int tap = 0; tap < Taps; ++tap) {
        const bool inside = outer.pixel >= 0 && own[tap].pixel >= 0;
        taps[earlier * Taps + tap] = {inside ? outer.pixel * s.sides[side] + own[tap].pixel : -1,
                                      outer.weight * own[tap].weight};
      }
    }
  }
}

// Of some points of one image, with `each` taps a point. y is at the first of them. A tap outside
// still multiplies its 0, so that a point that is NaN gives NaN.
void apply_taps(const GridSampling& s, const PixelTap* taps, int64_t points, int64_t each,
                const float* x, int64_t pixels, float* y) {
  if (s.channels_last) {
    std::fill_n(y, points * s.channels, 0);
    for (float* sums = y; sums < y + points * s.channels; sums += s.channels) {
      for (const PixelTap* end = taps + each; taps < end; ++taps) {
        if (taps->pixel >= 0)
          add_weighted(x + taps->pixel * s.channels, taps->weight, sums, s.channels);
        if (std::isnan(taps->weight)) std::fill_n(sums, s.channels, taps->weight);
      }
    }
    return;
  }
  for (int64_t channel = 0; channel < s.channels; ++channel, x += pixels, y += s.points) {
    for (int64_t point = 0; point < points; ++point) {
      float sum = 0;
      for (const PixelTap& tap : std::span(taps + point * each, each)) {
        sum += (tap.pixel >= 0 ? x[tap.pixel] : 0) * tap.weight;
      }
      y[point] = sum;
    }
  }
}

template <int Taps>
void sample_blocks(const GridSampling& s, const float* x, const float* grid, float* y) {
  int64_t each = 1;
  int64_t pixels = 1;
  for (int side = 0; side < s.side_count; ++side) {
    each *= Taps;
    pixels *= s.sides[side];
  }
  const int64_t block = std::min(kBlocTaps / each, s.points);
  const int64_t blocks = divide_up(s.points, block);
  const int64_t grain = grain_for(block * each * s.channels);
  parallel_ranges(s.batch * blocks, grain, [&](int64_t begin, int64_t end) {
    std::vector<PixelTap> taps(block * each);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / blocks;
      const int64_t first = task % blocks * block;
      const int64_t points = std::min(block, s.points - first);
      for (int64_t point = 0; point < points; ++point) {
        find_point_taps<Taps>(s, grid + (image * s.points + first + point) * s.side_count,
                              &taps[point * each]);
      }
      apply_taps(s, taps.data(), points, each, x + image * s.channels * pixels, pixels,
                 y + image * s.channels * s.points + first * (s.channels_last ? s.channels : 1));
    }
  });
}

void grid_sample(const GridSampling& s, const float* x, const float* grid, float* y) {
  if (s.batch == 0 || s.channels == 0 || s.points == 0) return;
  switch (s.interpolation) {
    case Interpolation::nearest: return sample_blocks<1>(s, x, grid, y);
    case Interpolation::linear: return sample_blocks<2>(s, x, grid, y);
    case Interpolation::cubic: return sample_blocks<4>(s, x, grid, y);
  }
}

const auto kGridSampleKernels = Registrar(BackendKind::cpu).add<grid_sample>(kernel::grid_sample);

}  // namespace
}  // namespace hr::cpu
