// What happens to a convolution's sums on their way to memory.
#pragma once

#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/elementwise.hpp"

namespace hr::cpu {
namespace {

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
    sum = sum * scale_ + bias_;
    if (residual_ != nullptr) sum += load(residual_ + offset, lanes_);
    store(y_ + offset, relu_ ? unary_value<Math>(Unary::relu, 0, sum) : sum, lanes_);
  }

 private:
  template <class Read>
  HR_INLINE Finisher(const Finish& finish, float* y, int64_t first, int64_t lanes, Read read)
      : scale_(finish.scale != nullptr ? read(finish.scale) : splat(1)),
        bias_(finish.bias != nullptr ? read(finish.bias) : Vec{}),
        y_(y + first),
        residual_(finish.residual != nullptr ? finish.residual + first : nullptr),
        lanes_(lanes),
        relu_(finish.activation.kind == Unary::relu) {}

  Vec scale_;
  Vec bias_;
  float* y_;
  const float* residual_;
  int64_t lanes_;
  bool relu_;
};

// The activations that are too long to inline, on what a Finisher has left in the cache.
HR_INLINE void activate(Activation activation, const Pixels& y) {
  if (activation.kind == Unary::identity || activation.kind == Unary::relu) return;
  for (int64_t row = 0; row < y.height; ++row) {
    for (int64_t column = 0; column < y.width; ++column) {
      float* pixel = y.data + row * y.row_stride + column * y.pixel_stride;
      unary(activation, pixel, pixel, y.channels);
    }
  }
}

}  // namespace
}  // namespace hr::cpu
