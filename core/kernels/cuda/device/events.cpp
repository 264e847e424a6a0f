#include "kernels/cuda/device/events.hpp"

#include <atomic>
#include <bit>

namespace hr::cuda {

class EventPool::PooledEvent final : public Event {
 public:
  PooledEvent(EventPool& pool, cudaStream_t stream)
      : pool_(pool), stream_(stream), handle_(pool.take()) {}
  PooledEvent(const PooledEvent&) = delete;
  PooledEvent& operator=(const PooledEvent&) = delete;
  ~PooledEvent() override { pool_.give_back(handle_); }

  cudaEvent_t handle() const { return handle_; }
  cudaStream_t stream() const { return stream_; }

  void forget_passing() const { passed_ = false; }

  bool done() const override {
    if (passed_) return true;
    const Context::Scope scope(pool_.context_);
    const cudaError_t status = cudaEventQuery(handle_);
    if (status == cudaErrorNotReady) return false;
    pool_.context_.check(status, "finish its work");
    passed_ = true;
    return true;
  }

  void wait() const override {
    if (passed_) return;
    pool_.context_.run("finish its work", [&] { return cudaEventSynchronize(handle_); });
    passed_ = true;
  }

  double seconds_since(const Event& earlier) const override {
    cudaEvent_t start = static_cast<const PooledEvent&>(earlier).handle_;
    float milliseconds = 0;
    pool_.context_.run("time its work",
                       [&] { return cudaEventElapsedTime(&milliseconds, start, handle_); });
    return milliseconds * 1e-3;
  }

 private:
  EventPool& pool_;
  cudaStream_t stream_;
  cudaEvent_t handle_;
  mutable std::atomic<bool> passed_ = false;
};

EventPtr EventPool::record(cudaStream_t stream) {
  const Context::Scope scope(context_);
  auto event = std::make_shared<PooledEvent>(*this, stream);
  context_.check(cudaEventRecord(event->handle(), stream), "record an event");
  return event;
}

void EventPool::record_again(const Context& context, cudaStream_t stream, const Event& event,
                             bool external) {
  const auto& recorded = static_cast<const PooledEvent&>(event);
  recorded.forget_passing();
  context.run("record an event", [&] {
    return cudaEventRecordWithFlags(recorded.handle(), stream,
                                    external ? cudaEventRecordExternal : cudaEventRecordDefault);
  });
}

void EventPool::order_after(const Context& context, cudaStream_t stream, const Event& event) {
  const auto& recorded = static_cast<const PooledEvent&>(event);
  // The handles of the default streams name another stream on each device or thread.
  const bool is_default =
      stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
  if (recorded.stream() == stream && !is_default) return;
  context.run("make a stream wait", [&] { return cudaStreamWaitEvent(stream, recorded.handle()); });
}

cudaEvent_t EventPool::take() {
  const std::lock_guard lock(mutex_);
  cudaEvent_t event = nullptr;
  if (spare_.empty()) {
    spare_.reserve(std::bit_ceil(created_ + 1));
    context_.check(cudaEventCreateWithFlags(&event, flags_), "create an event");
    ++created_;
  } else {
    event = spare_.back();
    spare_.pop_back();
  }
  return event;
}

// Recording it again does not disturb the waits that are queued on it.
void EventPool::give_back(cudaEvent_t event) noexcept {
  if (inherited_through_fork()) return;
  const std::lock_guard lock(mutex_);
  spare_.push_back(event);
}

}  // namespace hr::cuda
