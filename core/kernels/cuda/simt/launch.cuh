// The one way in which kernels are launched.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cuda/device/queue.hpp"
#include "kernels/cuda/simt/intrinsics.cuh"

namespace hr::cuda {

inline constexpr int kBlockSize = 256;

struct Grid {
  dim3 blocks;
  dim3 threads{kBlockSize};
  size_t dynamic_shared_bytes = 0;
  bool cooperative = false;  // All blocks run at once, and may wait for each other.
};

template <class... Parameters, class... Arguments>
void launch(Queue queue, const Grid& grid, void (*kernel)(Parameters...),
            const Arguments&... arguments) {
  cudaLaunchAttribute cooperative{};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;
  cudaLaunchConfig_t config{};
  config.gridDim = grid.blocks;
  config.blockDim = grid.threads;
  config.dynamicSmemBytes = grid.dynamic_shared_bytes;
  config.stream = queue.stream;
  config.attrs = &cooperative;
  config.numAttrs = grid.cooperative ? 1 : 0;
  queue.context.run("launch a kernel",
                    [&] { return cudaLaunchKernelEx(&config, kernel, arguments...); });
}

// How many runs of `size` cover `count` items.
__host__ __device__ constexpr int64_t runs_of(int64_t size, int64_t count) {
  return (count + size - 1) / size;
}

// Blocks loop over their tasks, so any count fits a grid. Four times as many as can be resident
// keep the last, partly filled wave short.
inline unsigned blocks_for(Queue queue, int64_t tasks) {
  constexpr int64_t kBlocksPerMultiprocessor = 32;
  return std::min(tasks, kBlocksPerMultiprocessor * queue.context.multiprocessors());
}

template <class Body>
__global__ void __launch_bounds__(kBlockSize)
    for_each_kernel(int64_t count, const __grid_constant__ Body body) {
  const int64_t stride = int64_t{gridDim.x} * kBlockSize;
  // Unrolling would gain nothing, as no load may pass a store, and costs a 64-bit division.
#pragma unroll 1
  for (int64_t i = int64_t{blockIdx.x} * kBlockSize + threadIdx.x; i < count; i += stride) body(i);
}

// Queues body(i) for each i below `count`. Neighbouring threads take neighbouring values.
template <class Body>
void for_each(Queue queue, int64_t count, const Body& body) {
  if (count == 0) return;
  launch(queue, {blocks_for(queue, runs_of(kBlockSize, count))}, for_each_kernel<Body>, count,
         body);
}

}  // namespace hr::cuda
