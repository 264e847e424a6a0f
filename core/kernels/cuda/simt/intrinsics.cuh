// What kernels use of the hardware beyond plain C++ and CUDA's built-in functions. Any inline PTX
// belongs here, beside the form that the host compiler takes.
#pragma once

#include <cuda_runtime.h>

#include <cmath>

#include "kernels/trigonometry.hpp"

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

// The same address, with its origin hidden. Otherwise nvcc works it out again for each offset from
// it, in 64 bits.
template <class T>
__device__ __forceinline__ T* settled(T* pointer) {
#ifdef __CUDACC__
  asm("" : "+l"(pointer));
#endif
  return pointer;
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

// Floats that move in one instruction: 1, 2 or 4 of them.
template <int Size>
struct alignas(Size * sizeof(float)) Vector {
  float at[Size];
};

// Loads memory that this kernel does not write, if `wanted`, and else gives `absent`. It is one
// predicated instruction. Of the same in C++, nvcc makes a branch with the address worked out
// inside, which triples the length of a loop that is mostly such loads.
template <int Size>
__device__ __forceinline__ Vector<Size> load_vector_if(bool wanted, const float* from,
                                                       float absent = 0) {
  Vector<Size> to;
#pragma unroll
  for (float& element : to.at) element = absent;
#ifdef __CUDACC__
  const int flag = wanted ? 1 : 0;
  const size_t address = __cvta_generic_to_global(from);
  if constexpr (Size == 1) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; @p ld.global.nc.f32 %0, [%2]; }"
                 : "+f"(to.at[0])
                 : "r"(flag), "l"(address));
  } else if constexpr (Size == 2) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p ld.global.nc.v2.f32 {%0, %1}, [%3]; }"
                 : "+f"(to.at[0]), "+f"(to.at[1])
                 : "r"(flag), "l"(address));
  } else {
    asm volatile(
        "{ .reg .pred p; setp.ne.s32 p, %4, 0; @p ld.global.nc.v4.f32 {%0, %1, %2, %3}, [%5]; }"
        : "+f"(to.at[0]), "+f"(to.at[1]), "+f"(to.at[2]), "+f"(to.at[3])
        : "r"(flag), "l"(address));
  }
#else
  if (wanted) emulator::load_vector(from, to.at, sizeof to);
#endif
  return to;
}

__device__ __forceinline__ float load_if(bool wanted, const float* from, float absent = 0) {
  return load_vector_if<1>(wanted, from, absent).at[0];
}

// A copy of floats that are still being loaded, which waits for them here and no sooner. ptxas
// moves a plain copy up into the work that should hide the loads, so this one adds zero to each.
template <class Floats>
__device__ __forceinline__ Floats copied_here(const Floats& floats) {
  Floats copy = floats;
#ifdef __CUDACC__
  auto* words = reinterpret_cast<float*>(&copy);
#pragma unroll
  for (size_t i = 0; i < sizeof copy / sizeof(float); ++i)
    asm volatile("add.rn.f32 %0, %0, 0f00000000;" : "+f"(words[i]));
#endif
  return copy;
}

// Stores 16 aligned bytes in global memory. Written in C++ beside a path that stores the same
// floats one by one, nvcc may merge the two, and keep the narrow one.
__device__ __forceinline__ void store_at_once(float* to, const float (&from)[4]) {
#ifdef __CUDACC__
  asm volatile("st.global.v4.f32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(__cvta_generic_to_global(to)), "f"(from[0]), "f"(from[1]), "f"(from[2]),
                 "f"(from[3])
               : "memory");
#else
  emulator::store_vector(from, to, sizeof from);
#endif
}

template <int Size>
__device__ __forceinline__ void store_vector(float* to, const Vector<Size>& vector) {
#ifdef __CUDACC__
  *reinterpret_cast<Vector<Size>*>(to) = vector;
#else
  emulator::store_vector(vector.at, to, sizeof vector);
#endif
}

// The `Math` of functions.hpp. These are the accurate functions, not the fast approximations.
struct Math {
  static __host__ __device__ float splat(float x) { return x; }
  static __host__ __device__ float exp(float x) { return expf(x); }
  static __host__ __device__ float expm1(float x) { return expm1f(x); }
  static __host__ __device__ float log(float x) { return logf(x); }
  static __host__ __device__ float log1p(float x) { return log1pf(x); }
  static __host__ __device__ float sqrt(float x) { return sqrtf(x); }
  static __host__ __device__ float tanh(float x) { return tanhf(x); }
  static __host__ __device__ float erfc(float x) { return erfcf(x); }
  static __host__ __device__ float normal_cdf(float x) { return 0.5F * erfcf(x * -0.70710678F); }
  static __host__ __device__ float pow(float x, float y) { return powf(x, y); }
  static __host__ __device__ float fmod(float x, float y) { return fmodf(x, y); }
  static __host__ __device__ Angle<float, int32_t> angle(float x) { return exact_angle(x); }
};

}  // namespace hr::cuda
