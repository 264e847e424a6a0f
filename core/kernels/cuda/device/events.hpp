#pragma once

#include <mutex>
#include <vector>

#include "kernels/cuda/device/context.hpp"
#include "tensor/device.hpp"

namespace hr::cuda {

// Hands out events that come back on release, so that a steady loop creates none.
class EventPool {
 public:
  // `flags` are cudaEventCreateWithFlags's.
  EventPool(const Context& context, unsigned flags) : context_(context), flags_(flags) {}

  EventPtr record(cudaStream_t stream);

  // In a capture, an `external` record becomes a node of the graph, and not just an edge.
  static void record_again(const Context& context, cudaStream_t stream, const Event& event,
                           bool external);

  // Makes a stream of `context` wait for an event from any pool.
  static void order_after(const Context& context, cudaStream_t stream, const Event& event);

 private:
  class PooledEvent;

  cudaEvent_t take();
  void give_back(cudaEvent_t event) noexcept;

  const Context& context_;
  unsigned flags_;
  std::mutex mutex_;
  std::vector<cudaEvent_t> spare_;  // With room for all of them, so giving back cannot fail.
  size_t created_ = 0;
};

}  // namespace hr::cuda
