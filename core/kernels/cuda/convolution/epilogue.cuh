// A ConvolutionEpilogue as kernels apply it. Of the activations it has only the rectifiers: the
// others, inlined at each of a thread's dozens of outputs, would be most of a kernel's code.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/convolution.hpp"
#include "kernels/cuda/simt/floats.cuh"

namespace hr::cuda {

// The epilogue of the images from element `first` of y on.
inline ConvolutionEpilogue from_element(ConvolutionEpilogue epilogue, int64_t first) {
  if (epilogue.residual != nullptr) epilogue.residual = epilogue.residual + first;
  return epilogue;
}

// The bias, the scale and the shift of one channel.
class ChannelAffine {
 public:
  __device__ ChannelAffine(const ConvolutionEpilogue& epilogue, int channel)
      : bias_(entry(epilogue.bias, channel, 0)),
        scale_(entry(epilogue.scale, channel, 1)),
        shift_(entry(epilogue.shift, channel, 0)) {}

  __device__ float operator()(float sum) const { return sum * scale_ + (bias_ * scale_ + shift_); }

 private:
  static __device__ float entry(const float* array, int channel, float absent) {
    return array != nullptr ? array[channel] : absent;
  }

  float bias_;
  float scale_;
  float shift_;
};

__device__ inline float rectified(Activation activation, float value) {
  const float slope = activation.kind == Unary::leaky_relu ? activation.alpha : 1;
  const float below_zero = activation.kind == Unary::relu ? 0 : value * slope;
  return value < 0 ? below_zero : value;
}

}  // namespace hr::cuda
