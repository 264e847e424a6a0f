// Batch normalization of some pixels, with the vectors across their channels.
#pragma once

#include "kernels/cpu/simd/elementwise.hpp"
#include "kernels/cpu/simd/layer_norm.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {
namespace {

// A few pixels are taken at once: memory is then still read in order, and each channel's
// constants and sums move between it and the registers only once for all of them.
constexpr int64_t kPixelsAtOnce = 8;

// For a pass that writes them. The hardware fetches ahead badly if it hops between wide pixels.
HR_INLINE int64_t pixels_to_write(Axis axis) { return axis.extent <= 32 ? kPixelsAtOnce : 1; }

// Calls body(first offset, end offset, channel, lanes) for each vector of channels of each `few`
// pixels, and then done(first offset, end offset) for those pixels.
template <class Body, class Done>
HR_INLINE void for_each_pixel_group(Axis axis, int64_t few, Body body, Done done) {
  for (int64_t pixel = 0; pixel < axis.outer; pixel += few) {
    const int64_t first = pixel * axis.extent;
    const int64_t end = smaller(pixel + few, axis.outer) * axis.extent;
    for_each_vector(0, axis.extent, [&](int64_t channel, int64_t n) HR_INLINED {
      body(first + channel, end, channel, n);
    });
    done(first, end);
  }
}

template <class Body>
HR_INLINE void for_each_pixel_group(Axis axis, Body body, int64_t few = kPixelsAtOnce) {
  for_each_pixel_group(axis, few, body, [](int64_t, int64_t) {});
}

// sums (channels) = the sum over the pixels of term(offset, channel, lanes).
template <class Term>
HR_INLINE void sum_over_pixels(Axis axis, float* __restrict sums, Term term) {
  for (int64_t channel = 0; channel < axis.extent; ++channel) sums[channel] = 0;
  for_each_pixel_group(axis, [=](int64_t at, int64_t end, int64_t channel, int64_t n) HR_INLINED {
    Vec total{};
    for (; at < end; at += axis.extent) total += term(at, channel, n);
    store(sums + channel, load(sums + channel, n) + total, n);
  });
}

// Two passes, of which the second finds x in the cache, so no square is subtracted from another.
void channel_moments(Axis axis, const float* x, const float* origin, float* moments) {
  const auto measured = [=](int64_t at, int64_t channel, int64_t n)
                            HR_INLINED { return load(x + at, n) - load(origin + channel, n); };
  sum_over_pixels(axis, moments, measured);
  for (int64_t channel = 0; channel < axis.extent; ++channel) {
    moments[channel] /= static_cast<float>(axis.outer);
  }
  sum_over_pixels(axis, moments + axis.extent,
                  [=](int64_t at, int64_t channel, int64_t n) HR_INLINED {
                    const Vec deviation = measured(at, channel, n) - load(moments + channel, n);
                    return deviation * deviation;
                  });
}

void channel_sums(Axis axis, const float* x, const float* mean, const float* dy, float* sums) {
  for_each_pixel_group(axis, [=](int64_t at, int64_t end, int64_t channel, int64_t n) HR_INLINED {
    const Vec center = load(mean + channel, n);
    Vec plain{};
    Vec weighted{};
    for (; at < end; at += axis.extent) {
      const Vec slope = load(dy + at, n);
      plain += slope;
      weighted += slope * (load(x + at, n) - center);
    }
    store(sums + channel, load(sums + channel, n) + plain, n);
    store(sums + axis.extent + channel, load(sums + axis.extent + channel, n) + weighted, n);
  });
}

void batch_norm_gradient(Axis axis, const float* x, const float* saved, const float* slopes,
                         const float* dy, float* dx) {
  const int64_t channels = axis.extent;
  const auto write_group = [=](int64_t at, int64_t end, int64_t channel, int64_t n) HR_INLINED {
    const Vec mean = load(saved + kSavedMean * channels + channel, n);
    const Vec scale = load(saved + kSavedScale * channels + channel, n);
    const Vec shift = load(slopes + channel, n);
    const Vec stretch = load(slopes + channels + channel, n);
    for (; at < end; at += channels) {
      store(dx + at, (load(dy + at, n) - shift - (load(x + at, n) - mean) * stretch) * scale, n);
    }
  };
  for_each_pixel_group(axis, write_group, pixels_to_write(axis));
}

void fold_statistics(const BatchNorm& norm, float* scale, float* shift) {
  for_each_vector(0, norm.axis.extent, [&](int64_t i, int64_t n) {
    const Vec factor =
        load_or(1, norm.weight, i, n) / Math::sqrt(load(norm.running_variance + i, n) + norm.eps);
    store(scale + i, factor, n);
    store(shift + i, load_or(0, norm.bias, i, n) - load(norm.running_mean + i, n) * factor, n);
  });
}

void scale_channels(Axis axis, const ChannelScaling& scaling, const float* x, float* y) {
  // relu and relu6 cost nothing on the way out. Others get a pass over what was just written.
  const bool rectify =
      scaling.activation.kind == Unary::relu || scaling.activation.kind == Unary::relu6;
  const float lowest = rectify ? 0 : -INFINITY;
  const float highest = scaling.activation.kind == Unary::relu6 ? 6 : INFINITY;
  const auto scale_group = [=](int64_t at, int64_t end, int64_t channel, int64_t n) HR_INLINED {
    const Vec center = load_or(0, scaling.center, channel, n);
    const Vec scale = load(scaling.scale + channel, n);
    const Vec shift = load_or(0, scaling.shift, channel, n);
    for (; at < end; at += axis.extent) {
      store(y + at, clamped((load(x + at, n) - center) * scale + shift, lowest, highest), n);
    }
  };
  for_each_pixel_group(axis, pixels_to_write(axis), scale_group, [=](int64_t first, int64_t end) {
    if (rectify || scaling.activation.kind == Unary::identity) return;
    unary(scaling.activation, y + first, y + first, end - first);
  });
}

}  // namespace
}  // namespace hr::cpu
