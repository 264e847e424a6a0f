// The weights' gradient of convolution of each channel by itself, a vector of channels at a time.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/microkernel.hpp"
#include "kernels/cpu/simd/sliding.hpp"

namespace hr::cpu {
namespace {

// Neighbouring taps, which share each load of dy.
constexpr int kTapsAtOnce = 3;

// Adds a row of outputs to some taps of one row of the kernel. `left` is the column of x that the
// first of them reads for the first output. Two sets of sums hide the latency of an addition.
HR_INLINE void correlate_row(Vec (&sums)[2][kTapsAtOnce], const DepthwiseRun& run, const float* dy,
                             const float* x, int64_t left, int64_t lanes) {
  const WindowAxis& width = run.windows.window->width;
  const int64_t spacing = run.windows.image.pixel_stride;
  const int64_t limit = run.windows.image.width * spacing;
  const int64_t tap_step = width.dilation * spacing;
  const int64_t output_step = width.stride * spacing;
  int64_t offset = left * spacing;
  const auto add = [&](Vec(&set)[kTapsAtOnce]) HR_INLINED {
    const Vec slope = load(dy, lanes);
    HR_UNROLL
    for (int tap = 0; tap < kTapsAtOnce; ++tap) {
      const int64_t place = offset + tap * tap_step;
      if (is_below(place, limit)) [[likely]] {
        set[tap] = add_product(set[tap], slope, load(x + place, lanes));
      }
    }
    dy += run.y_stride;
    offset += output_step;
  };
  for (int64_t pairs = run.windows.count / 2; pairs > 0; --pairs) {
    add(sums[0]);
    add(sums[1]);
  }
  if (run.windows.count % 2 != 0) add(sums[0]);
}

// Each tap's sum stays in a register for all the rows.
[[gnu::flatten]] void depthwise_weight_gradient(const DepthwiseRun& given) {
  const DepthwiseRun run = given;
  const Pixels& image = run.windows.image;
  const WindowAxis& height = run.windows.window->height;
  const WindowAxis& width = run.windows.window->width;
  const float* upcoming_x = run.upcoming_x;
  const float* upcoming_y = run.upcoming_y;
  const int64_t passes = height.kernel * ((width.kernel + kTapsAtOnce - 1) / kTapsAtOnce);
  const int64_t share = run.windows.count * kLanes / passes;
  for_each_vector(0, image.channels, [&](int64_t channel, int64_t lanes) HR_INLINED {
    for (int64_t i = 0; i < height.kernel; ++i) {
      for (int64_t j = 0; j < width.kernel; j += kTapsAtOnce) {
        Vec sums[2][kTapsAtOnce] = {};
        for (int64_t row = 0; row < run.rows; ++row) {
          if (upcoming_x != nullptr) {
            fetch_share(upcoming_x, share * smaller(height.stride * width.stride, 4));
            fetch_share(upcoming_y, share);
          }
          const int64_t y = run.windows.top + row * height.stride + i * height.dilation;
          if (!is_below(y, image.height)) continue;
          correlate_row(sums, run, run.y + row * run.y_row_stride + channel,
                        image.data + y * image.row_stride + channel,
                        run.windows.left + j * width.dilation, lanes);
        }
        HR_UNROLL
        for (int tap = 0; tap < kTapsAtOnce; ++tap) {
          if (j + tap >= width.kernel) break;
          float* const total = run.taps + (i * width.kernel + j + tap) * run.tap_stride + channel;
          store(total, load(total, lanes) + (sums[0][tap] + sums[1][tap]), lanes);
        }
      }
    }
  });
}

}  // namespace
}  // namespace hr::cpu
