#pragma once

#include <new>

#include "base/os.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {

// A stride for rows of `width` that is odd in cache lines, and so spreads them over all the sets.
inline int64_t spread_stride(int64_t width) { return (width + 15) / 16 * 16 | 16; }

// kGemmScratch floats of the calling thread's own, which so stay in its core's cache.
inline float* thread_scratch() {
  thread_local void* block = nullptr;
  if (block == nullptr) {
    block = os::allocate(kGemmScratch * sizeof(float));
    if (block == nullptr) throw std::bad_alloc();
    os::release_at_thread_exit(block);
  }
  return static_cast<float*>(block);
}

}  // namespace hr::cpu
