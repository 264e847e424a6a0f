#pragma once

#include "kernels/cuda/device/deferred_deleter.hpp"
#include "kernels/cuda/device/events.hpp"
#include "kernels/cuda/device/memory.hpp"
#include "kernels/cuda/device/queue.hpp"
#include "tensor/device.hpp"

namespace hr::cuda {

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index);

  const std::string& name() const override { return name_; }
  bool is_host() const override { return false; }
  int index() const override { return index_; }

  std::shared_ptr<Storage> allocate(int64_t bytes) override;
  std::shared_ptr<Storage> allocate_pinned(int64_t bytes) override;
  void copy(void* to, const void* from, int64_t bytes, Stream stream) override;

  EventPtr record(Stream stream) override;
  EventPtr record_timed(Stream stream) override;
  EventPtr record(ForeignStream stream) override;
  void order_after(Stream stream, const EventPtr& event) override;
  void order_after(ForeignStream stream, const EventPtr& event) override;
  ForeignStream compute_stream() const override;

  void release_after_queued_work(std::shared_ptr<const void> owner) noexcept override;
  void synchronize() override;

  // Bytes are those of device memory. Allocations include those of pinned memory.
  MemoryStats memory_stats() const override;
  void empty_cache() override;

  Queue queue(Stream stream) const { return {context_, handle(stream)}; }

  // A second stream for the kernels of one call, which must order the compute stream after it.
  Queue side_queue() const { return {context_, side_}; }
  EventPtr record(Queue queue) { return events_.record(queue.stream); }
  void order_after(Queue queue, const EventPtr& event);

 private:
  cudaStream_t handle(Stream stream) const { return stream == Stream::compute ? compute_ : copy_; }

  int index_;
  std::string name_;
  Context context_;
  cudaStream_t compute_;
  cudaStream_t copy_;
  cudaStream_t side_;
  EventPool events_{context_, cudaEventDisableTiming};
  EventPool timed_events_{context_, cudaEventDefault};
  DeviceMemory memory_{*this, {context_, compute_}};
  PinnedMemory pinned_{context_};
  DeferredDeleter deleter_;
};

// For an index below device_count().
CudaDevice& cuda_device(int index);

}  // namespace hr::cuda
