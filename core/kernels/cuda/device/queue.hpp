#pragma once

#include "kernels/cuda/device/context.hpp"

namespace hr::cuda {

// Where work is queued: a stream and its device.
struct Queue {
  const Context& context;
  cudaStream_t stream;
};

}  // namespace hr::cuda
