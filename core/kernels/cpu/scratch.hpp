#pragma once

#include <memory>
#include <new>

#include "base/os.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {

// kGemmScratch floats of the calling thread's own, which so stay in its core's cache.
inline float* thread_scratch() {
  thread_local std::unique_ptr<void, void (*)(void*)> block(nullptr, os::release);
  if (!block) block.reset(os::allocate(kGemmScratch * sizeof(float)));
  if (!block) throw std::bad_alloc();
  return static_cast<float*>(block.get());
}

}  // namespace hr::cpu
