// A ConvolutionEpilogue as kernels apply it. Of the activations it has only the rectifiers: the
// others, inlined at each of a thread's dozens of outputs, would be most of a kernel's code.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/convolution.hpp"

namespace hr::cuda {

// The epilogue of the images from element `first` of y on.
inline ConvolutionEpilogue from_element(ConvolutionEpilogue epilogue, int64_t first) {
  if (epilogue.residual != nullptr) epilogue.residual += first;
  return epilogue;
}

class ChannelEpilogue {
 public:
  __device__ ChannelEpilogue(const ConvolutionEpilogue& epilogue, int channel)
      : bias_(entry(epilogue.bias, channel, 0)),
        scale_(entry(epilogue.scale, channel, 1)),
        shift_(entry(epilogue.shift, channel, 0)),
        activation_(epilogue.activation) {}

  __device__ float operator()(float sum, float residual) const {
    const float value = sum * scale_ + (bias_ * scale_ + shift_) + residual;
    const float slope = activation_.kind == Unary::leaky_relu ? activation_.alpha : 1;
    const float below_zero = activation_.kind == Unary::relu ? 0 : value * slope;
    return value < 0 ? below_zero : value;
  }

 private:
  static __device__ float entry(const float* array, int channel, float absent) {
    return array != nullptr ? array[channel] : absent;
  }

  float bias_;
  float scale_;
  float shift_;
  Activation activation_;
};

}  // namespace hr::cuda
