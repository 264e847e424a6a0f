// Local response normalization of some pixels. A channel's neighbours are the same vector, loaded a
// few elements to either side.
#pragma once

#include "kernels/cpu/simd/elementwise.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {
namespace {

// The vector at `at`, of which only some lanes may lie within the `size` elements.
[[gnu::noinline]] Vec load_clipped(const float* data, int64_t size, int64_t at) {
  Vec value{};
  for (int lane = 0; lane < kLanes; ++lane) {
    if (at + lane >= 0 && at + lane < size) value[lane] = data[at + lane];
  }
  return value;
}

// The sum of term(element) over the channels from `before` below each lane's to `after` above it.
template <class Term>
HR_INLINE Vec sum_of_neighbours(Axis axis, const float* data, int64_t at, int64_t channel,
                                int64_t before, int64_t after, Term term) {
  const int64_t size = axis.outer * axis.extent;
  Vec total{};
  for (int64_t offset = -before; offset <= after; ++offset) {
    const int64_t from = at + offset;
    const int64_t first = channel + offset;
    Vec value =
        from >= 0 && from + kLanes <= size ? load(data + from) : load_clipped(data, size, from);
    if (first < 0) value = lanes_below(smaller(-first, kLanes)) ? Vec{} : value;
    if (first + kLanes > axis.extent) value = lanes_below(axis.extent - first) ? value : Vec{};
    total += term(value);
  }
  return total;
}

HR_INLINE Vec response_base(const ResponseNorm& norm, const float* x, int64_t at, int64_t channel) {
  const auto square = [](Vec value) { return value * value; };
  return norm.k + norm.factor *
                      sum_of_neighbours(norm.axis, x, at, channel, norm.before, norm.after, square);
}

// Calls body(offset, channel, lanes) for each vector of each pixel.
template <class Body>
HR_INLINE void for_each_channel_vector(Axis axis, Body body) {
  for (int64_t pixel = 0; pixel < axis.outer; ++pixel) {
    for (int64_t channel = 0; channel < axis.extent; channel += kLanes) {
      body(pixel * axis.extent + channel, channel, smaller(kLanes, axis.extent - channel));
    }
  }
}

void response_norm(const ResponseNorm& norm, const float* x, float* y) {
  for_each_channel_vector(norm.axis, [=](int64_t at, int64_t channel, int64_t n) HR_INLINED {
    const Vec base = response_base(norm, x, at, channel);
    store(y + at, load(x + at, n) * inverse_power<Math>(base, norm.beta), n);
  });
}

// The workspace gets what each output passes back through its base, to all that it summed.
void response_norm_gradient(const ResponseNorm& norm, const float* x, const float* dy, float* dx,
                            float* workspace) {
  for_each_channel_vector(norm.axis, [=](int64_t at, int64_t channel, int64_t n) HR_INLINED {
    const Vec base = response_base(norm, x, at, channel);
    const Vec direct = load(dy + at, n) * inverse_power<Math>(base, norm.beta);
    store(dx + at, direct, n);
    store(workspace + at, direct * load(x + at, n) / base, n);
  });
  const float slope = 2 * norm.factor * norm.beta;
  for_each_channel_vector(norm.axis, [=](int64_t at, int64_t channel, int64_t n) HR_INLINED {
    const Vec passed = sum_of_neighbours(norm.axis, workspace, at, channel, norm.after, norm.before,
                                         [](Vec value) { return value; });
    store(dx + at, load(dx + at, n) - slope * load(x + at, n) * passed, n);
  });
}

}  // namespace
}  // namespace hr::cpu
