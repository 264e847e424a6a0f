// What happens to a convolution's sums on their way to memory.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/elementwise.hpp"

namespace hr::cpu {
namespace {

// The activations that are applied in registers. A NaN stays one.
struct Clamp {
  HR_INLINE explicit Clamp(Activation activation)
      : applies(activation.kind == Unary::relu || activation.kind == Unary::relu6),
        highest(activation.kind == Unary::relu6 ? 6 : INFINITY) {}

  HR_INLINE Vec operator()(Vec value) const {
#if HR_LANES == 16 && defined(__AVX512F__)
    return _mm512_maskz_min_ps(0xFFFF, splat(highest), _mm512_maskz_max_ps(0xFFFF, Vec{}, value));
#else
    return clamped(value, 0, highest);
#endif
  }

  bool applies;
  float highest;
};

class Finisher {
 public:
  // For one vector of channels.
  HR_INLINE Finisher(const Finish& finish, float* y, int64_t channel, int64_t lanes)
      : Finisher(finish, y, channel, lanes,
                 [=](const float* values) { return load(values + channel, lanes); }) {}

  // For one vector of columns, in the plane of the first channel.
  HR_INLINE static Finisher of_plane(const Finish& finish, float* y, int64_t column,
                                     int64_t lanes) {
    return {finish, y, column, lanes, [](const float* values) { return splat(*values); }};
  }

  HR_INLINE void put(int64_t offset, Vec sum) const {
    sum = add_product(bias_, sum, scale_);
    if (residual_ != nullptr) sum += load(residual_ + offset, lanes_);
    store(y_ + offset, clamp_.applies ? clamp_(sum) : sum, lanes_);
  }

  // The same for the first `count` of some sums, whose places are `step` apart.
  template <int Count>
  HR_INLINE void put(int64_t offset, int64_t step, Vec (&sums)[Count], int64_t count) const {
    const auto each = [&](auto* place, auto body) HR_INLINED {
      HR_UNROLL
      for (int n = 0; n < Count; ++n, place = opaque(place + step)) {
        if (n == count) break;
        body(sums[n], place);
      }
    };
    HR_UNROLL
    for (Vec& sum : sums) sum = add_product(bias_, sum, scale_);
    if (residual_ != nullptr) [[unlikely]] {
      each(residual_ + offset, [&](Vec& sum, const float* place) { sum += load(place, lanes_); });
    }
    if (clamp_.applies) {
      HR_UNROLL
      for (Vec& sum : sums) sum = clamp_(sum);
    }
    each(y_ + offset, [&](Vec& sum, float* place) { store(place, sum, lanes_); });
  }

 private:
  template <class Read>
  HR_INLINE Finisher(const Finish& finish, float* y, int64_t first, int64_t lanes, Read read)
      : scale_(finish.scale != nullptr ? read(finish.scale) : splat(1)),
        bias_(finish.bias != nullptr ? read(finish.bias) : Vec{}),
        y_(y + first),
        residual_(finish.residual != nullptr ? finish.residual + first : nullptr),
        lanes_(lanes),
        clamp_(finish.activation) {}

  Vec scale_;
  Vec bias_;
  float* y_;
  const float* residual_;
  int64_t lanes_;
  Clamp clamp_;
};

// The activations that are too long to inline, on what a Finisher has left in the cache.
[[gnu::noinline]] void activate(Activation activation, const Pixels& given) {
  if (activation.kind == Unary::identity || Clamp(activation).applies) return;
  const Pixels y = given;
  const int64_t together = y.pixel_stride == y.channels ? y.width : 1;
  visit_kind(activation.kind, [=]<Unary Kind>(Constant<Kind>) {
    for (int64_t row = 0; row < y.height; ++row) {
      for (int64_t column = 0; column < y.width; column += together) {
        float* const first = y.data + row * y.row_stride + column * y.pixel_stride;
        for_each_vector(0, together * y.channels, [=](int64_t i, int64_t n) {
          store(first + i, unary_value<Math>(Kind, activation.alpha, load(first + i, n)), n);
        });
      }
    }
  });
}

}  // namespace
}  // namespace hr::cpu
