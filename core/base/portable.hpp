#pragma once

// Marks a function that CPU and CUDA kernels share. It is static so that the copies compiled for
// different instruction sets can never be merged by the linker.
#ifdef __CUDACC__
#define HR_PORTABLE static __host__ __device__ __forceinline__
#else
#define HR_PORTABLE [[gnu::always_inline]] static inline
#endif
