#pragma once

#include <mutex>

#include "kernels/cuda/device/deferred_deleter.hpp"
#include "kernels/cuda/device/events.hpp"
#include "kernels/cuda/device/memory.hpp"
#include "kernels/cuda/device/queue.hpp"
#include "tensor/device.hpp"

namespace hr::cuda {

class CudaDevice final : public Device {
 public:
  // While it lasts, this thread has two streams of its own in place of the compute and the side
  // stream. Capturing those takes in no other thread's work. One thread has them at a time.
  class CaptureStreams {
   public:
    explicit CaptureStreams(CudaDevice& device);
    CaptureStreams(const CaptureStreams&) = delete;
    CaptureStreams& operator=(const CaptureStreams&) = delete;
    ~CaptureStreams();

   private:
    std::lock_guard<std::mutex> turn_;
  };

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
  void record_again(const EventPtr& event) override;
  ForeignStream foreign(Stream stream) const override;

  void release_after_queued_work(std::shared_ptr<const void> owner) noexcept override;
  void synchronize() override;

  // Bytes are those of device memory. Allocations include those of pinned memory.
  MemoryStats memory_stats() const override;
  void empty_cache() override;

  const Context& context() const { return context_; }
  DeviceMemory& memory() { return memory_; }
  Queue queue(Stream stream) const;

  // A second stream for the kernels of one call, which must order the compute stream after it.
  Queue side_queue() const;
  EventPtr record(Queue queue) { return events_.record(queue.stream); }
  void order_after(Queue queue, const EventPtr& event);

 private:
  cudaStream_t handle(Stream stream) const;
  void refuse_during_capture(const char* action) const;

  int index_;
  std::string name_;
  Context context_;
  cudaStream_t compute_;
  cudaStream_t copy_;
  cudaStream_t side_;
  cudaStream_t collective_;
  std::mutex capture_mutex_;
  cudaStream_t captured_compute_;
  cudaStream_t captured_side_;
  EventPool events_{context_, cudaEventDisableTiming};
  EventPool timed_events_{context_, cudaEventDefault};
  DeviceMemory memory_{*this, {context_, compute_}};
  PinnedMemory pinned_{context_};
  DeferredDeleter deleter_;
};

// For an index below device_count().
CudaDevice& cuda_device(int index);

}  // namespace hr::cuda
