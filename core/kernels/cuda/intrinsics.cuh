// What kernels use of the hardware beyond plain C++ and CUDA's built-in functions. Any inline PTX
// belongs here, beside the form that the host compiler takes.
#pragma once

#include <cuda_runtime.h>

#include <cmath>

namespace hr::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFF;

// For grids and blocks that have only an x axis.
__device__ inline int lane_of_warp() { return static_cast<int>(threadIdx.x % kWarpSize); }
__device__ inline int warp_of_grid() {
  return static_cast<int>(blockIdx.x * (blockDim.x / kWarpSize) + threadIdx.x / kWarpSize);
}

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

// The block's Grid::dynamic_shared_bytes, uninitialised and aligned to 16.
template <class T>
__device__ T* dynamic_shared() {
#ifdef __CUDACC__
  extern __shared__ float4 dynamic_memory[];
  return reinterpret_cast<T*>(dynamic_memory);
#else
  return static_cast<T*>(emulator::dynamic_shared_bytes());
#endif
}

// Loads 16 aligned bytes that another block may have written before the latest grid barrier. The
// compiler can neither send this through the read-only cache, which no barrier refreshes, nor put
// it off until its use.
__device__ __forceinline__ void load_coherently(const float* from, float (&to)[4]) {
#ifdef __CUDACC__
  asm volatile("ld.global.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(to[0]), "=f"(to[1]), "=f"(to[2]), "=f"(to[3])
               : "l"(__cvta_generic_to_global(from))
               : "memory");
#else
  emulator::load_vector(from, to, sizeof to);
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
