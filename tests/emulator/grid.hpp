#pragma once

#include <cuda_runtime.h>

namespace emulator {

inline constexpr size_t kStaticSharedLimit = size_t{48} << 10;

struct GridShape {
  dim3 blocks;
  dim3 threads;
  size_t dynamic_shared_bytes;
  bool cooperative;
};

inline uint64_t volume(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

// Runs every thread of a launch, each on a fiber. Fails if they misuse a barrier or a shuffle.
void run_grid(const GridShape& shape, const std::function<void()>& run_thread);

}  // namespace emulator
