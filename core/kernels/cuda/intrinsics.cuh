// What kernels use of the hardware beyond plain C++ and CUDA's built-in functions. Any inline PTX
// belongs here, beside the form that the host compiler takes.
#pragma once

#include <cuda_runtime.h>

#include <cmath>

namespace hr::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFF;

// The block's one T in shared memory, uninitialised. Kernels use this in place of __shared__, so
// that an emulated block can have memory of its own.
template <class T>
__device__ T& shared() {
#ifdef __CUDACC__
  __shared__ T variable;
  return variable;
#else
  return emulator::shared_variable<T>();
#endif
}

// The `Math` of formulas.hpp. These are the accurate functions, not the fast approximations.
struct Math {
  static __host__ __device__ float splat(float x) { return x; }
  static __host__ __device__ float exp(float x) { return expf(x); }
  static __host__ __device__ float expm1(float x) { return expm1f(x); }
  static __host__ __device__ float log(float x) { return logf(x); }
  static __host__ __device__ float log1p(float x) { return log1pf(x); }
  static __host__ __device__ float sqrt(float x) { return sqrtf(x); }
  static __host__ __device__ float tanh(float x) { return tanhf(x); }
  static __host__ __device__ float erfc(float x) { return erfcf(x); }
  static __host__ __device__ float pow(float x, float y) { return powf(x, y); }
};

}  // namespace hr::cuda
