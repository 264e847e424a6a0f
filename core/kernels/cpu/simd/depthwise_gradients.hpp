// The gradients of convolution of each channel by itself, a vector of channels at a time.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/microkernel.hpp"

namespace hr::cpu {
namespace {

// Neighbouring outputs, which share each load of a tap.
constexpr int kDepthwiseStrip = 8;

// At a stride of 2 the hardware does not see what the next run will read, and that is most of its
// time.
HR_INLINE void prefetch_two_rows(const Pixels& image, int64_t top, int64_t left, int64_t count) {
  for (int64_t y = top; y < top + 2; ++y) {
    const float* pixel = image.data + y * image.row_stride + left * image.pixel_stride;
    for (int64_t x = 0; x < count; ++x, pixel += image.pixel_stride) {
      for (int64_t c = 0; c < image.channels; c += kLineFloats) __builtin_prefetch(pixel + c, 0, 2);
    }
  }
}

// Calls visit(x, tap) for each tap of one output that lies in the image, from `channel` on.
template <bool MayOverhang, class Visit>
HR_INLINE void for_each_tap(const DepthwiseRun& run, const Window& window, int64_t output,
                            int64_t channel, Visit visit) {
  const Pixels& image = run.windows.image;
  const auto& [height, width] = window;
  const int64_t left = run.windows.left + output * width.stride;
  for (int64_t i = 0, y = run.windows.top; i < height.kernel; ++i, y += height.dilation) {
    if (!is_below(y, image.height)) continue;
    float* const row = image.data + y * image.row_stride + channel;
    float* tap = run.taps + i * width.kernel * run.tap_stride + channel;
    for (int64_t j = 0, x = left; j < width.kernel; ++j, x += width.dilation) {
      if (!MayOverhang || is_below(x, image.width)) visit(row + x * image.pixel_stride, tap);
      tap += run.tap_stride;
    }
  }
}

// Calls body.operator()<Count>(first, channel, lanes, each_tap) on all strips of outputs. Those
// whose windows hang over the left or right edge come alone. each_tap(visit) visits the taps of the
// strip's first output.
template <class Body>
HR_INLINE void for_each_strip(const DepthwiseRun& run, Body body) {
  const Pixels image = run.windows.image;
  const Window window = *run.windows.window;
  const WindowAxis& height = window.height;
  const WindowAxis& width = window.width;
  const auto strip = [&]<int Count>(int64_t first) {
    const int64_t left = run.windows.left + first * width.stride;
    if (height.stride == 2 && width.stride == 2) {
      prefetch_two_rows(image, run.windows.top + (height.kernel - 1) * height.dilation + 1, left,
                        int64_t{2} * Count);
    }
    for_each_vector(0, image.channels, [&](int64_t channel, int64_t lanes) {
      // NOLINTNEXTLINE(readability-suspicious-call-argument): it counts `body` as an argument.
      body.template operator()<Count>(first, channel, lanes, [&](auto visit) {
        for_each_tap<Count == 1>(run, window, first, channel, visit);
      });
    });
  };
  const auto fits = [&](int64_t first, int64_t count) {
    const int64_t left = run.windows.left + first * width.stride;
    const int64_t right = left + (count - 1) * width.stride + (width.kernel - 1) * width.dilation;
    return first + count <= run.windows.count && left >= 0 && right < image.width;
  };
  for (int64_t first = 0; first < run.windows.count;) {
    if (fits(first, kDepthwiseStrip)) {
      strip.template operator()<kDepthwiseStrip>(first);
      first += kDepthwiseStrip;
    } else if (fits(first, kDepthwiseStrip / 2)) {
      strip.template operator()<kDepthwiseStrip / 2>(first);
      first += kDepthwiseStrip / 2;
    } else {
      strip.template operator()<1>(first++);
    }
  }
}

HR_INLINE int64_t window_spacing(const DepthwiseRun& run) {
  return run.windows.window->width.stride * run.windows.image.pixel_stride;
}

template <int Count>
HR_INLINE void load_outputs(const DepthwiseRun& run, int64_t first, int64_t channel, int64_t lanes,
                            Vec (&y)[Count]) {
  HR_UNROLL
  for (int n = 0; n < Count; ++n) y[n] = load(run.y + (first + n) * run.y_stride + channel, lanes);
}

[[gnu::flatten]] void depthwise_input_gradient(const DepthwiseRun& given) {
  const DepthwiseRun run = given;
  const int64_t spacing = window_spacing(run);
  for_each_strip(run, [&]<int Count>(int64_t first, int64_t channel, int64_t lanes, auto each_tap) {
    Vec dy[Count];
    load_outputs(run, first, channel, lanes, dy);
    each_tap([&](float* dx, const float* tap) {
      const Vec weight = load(tap, lanes);
      HR_UNROLL
      for (int n = 0; n < Count; ++n, dx += spacing) {
        store(dx, load(dx, lanes) + weight * dy[n], lanes);
      }
    });
  });
}

[[gnu::flatten]] void depthwise_weight_gradient(const DepthwiseRun& given) {
  const DepthwiseRun run = given;
  const int64_t spacing = window_spacing(run);
  for_each_strip(run, [&]<int Count>(int64_t first, int64_t channel, int64_t lanes, auto each_tap) {
    Vec dy[Count];
    load_outputs(run, first, channel, lanes, dy);
    each_tap([&](const float* x, float* tap) {
      Vec sum{};
      HR_UNROLL
      for (int n = 0; n < Count; ++n) sum += dy[n] * load(x + n * spacing, lanes);
      store(tap, load(tap, lanes) + sum, lanes);
    });
  });
}

}  // namespace
}  // namespace hr::cpu
