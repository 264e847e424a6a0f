#pragma once

#include "kernels/cuda/device/context.hpp"

namespace hr::cuda {

// The products of one lane run one after another, so they can share a workspace. A graph has lanes
// of its own, as its launch may come between two kernels of another thread's product.
enum class Lane : uint8_t { compute, graph, side, side_of_graph };
inline constexpr size_t kLanes = 4;

// Where work is queued: a stream and its device.
struct Queue {
  const Context& context;
  cudaStream_t stream;
  Lane lane = Lane::compute;
};

}  // namespace hr::cuda
