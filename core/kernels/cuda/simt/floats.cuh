// Floats that are stored as float32 or as bfloat16, whichever their pointer says. A whole grid
// takes the same branch.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/cuda/simt/pack.cuh"
#include "kernels/pointers.hpp"

namespace hr::cuda {

// A bfloat16 is the upper half of a float32.
__device__ inline float widened(uint16_t narrow) {
  const uint32_t bits = uint32_t{narrow} << 16;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// To the nearest, and from a tie to the even one. A NaN stays one.
__device__ inline uint16_t narrowed(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// For a kernel that is only ever given float32.
__device__ inline const float* plain(Input floats) {
  return reinterpret_cast<const float*>(floats.address);
}

template <class Byte>
__device__ __forceinline__ Pack<float> load(TypedPointer<Byte> from, Slice slice,
                                            float filler = 0) {
  if (from.dtype != DType::bfloat16)
    return load(reinterpret_cast<const float*>(from.address), slice, filler);
  const auto narrow = load(reinterpret_cast<const uint16_t*>(from.address), slice);
  return generate(
      [&](int lane) { return lane < slice.size ? widened(narrow.lanes[lane]) : filler; });
}

__device__ __forceinline__ void store(Output to, Slice slice, const Pack<float>& values) {
  if (to.dtype != DType::bfloat16)
    return store(reinterpret_cast<float*>(to.address), slice, values);
  store(reinterpret_cast<uint16_t*>(to.address), slice,
        map([](float value) { return narrowed(value); }, values));
}

template <class Byte>
__device__ __forceinline__ float get(TypedPointer<Byte> from, int64_t index) {
  if (from.dtype != DType::bfloat16) return reinterpret_cast<const float*>(from.address)[index];
  return widened(reinterpret_cast<const uint16_t*>(from.address)[index]);
}

__device__ __forceinline__ void put(Output to, int64_t index, float value) {
  if (to.dtype == DType::bfloat16) {
    reinterpret_cast<uint16_t*>(to.address)[index] = narrowed(value);
  } else {
    reinterpret_cast<float*>(to.address)[index] = value;
  }
}

}  // namespace hr::cuda
