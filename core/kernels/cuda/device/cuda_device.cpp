#include "kernels/cuda/device/cuda_device.hpp"

#include <bit>
#include <exception>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hr::cuda {
namespace {

// Non-blocking, so that other libraries' work on the default stream does not hold it up.
cudaStream_t create_stream(const Context& context) {
  cudaStream_t stream = nullptr;
  context.run("create a stream",
              [&] { return cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); });
  return stream;
}

thread_local const CudaDevice* capturing = nullptr;

}  // namespace

CudaDevice::CaptureStreams::CaptureStreams(CudaDevice& device) : turn_(device.capture_mutex_) {
  capturing = &device;
}

CudaDevice::CaptureStreams::~CaptureStreams() { capturing = nullptr; }

CudaDevice::CudaDevice(int index)
    : index_(index),
      name_(concat("cuda:", index)),
      context_(index),
      compute_(create_stream(context_)),
      copy_(create_stream(context_)),
      side_(create_stream(context_)),
      collective_(create_stream(context_)),
      captured_compute_(create_stream(context_)),
      captured_side_(create_stream(context_)) {}

cudaStream_t CudaDevice::handle(Stream stream) const {
  if (stream == Stream::compute) return capturing == this ? captured_compute_ : compute_;
  refuse_during_capture("use another stream");
  return stream == Stream::copy ? copy_ : collective_;
}

Queue CudaDevice::queue(Stream stream) const {
  return {context_, handle(stream), capturing == this ? Lane::graph : Lane::compute};
}

Queue CudaDevice::side_queue() const {
  if (capturing == this) return {context_, captured_side_, Lane::side_of_graph};
  return {context_, side_, Lane::side};
}

// CUDA would not notice that a block comes from the cache, and the graph would keep its address.
void CudaDevice::refuse_during_capture(const char* action) const {
  if (capturing == this) fail(Code::state, "a graph's launches cannot ", action);
}

std::shared_ptr<Storage> CudaDevice::allocate(int64_t bytes) {
  refuse_after_fork();
  refuse_during_capture("allocate memory");
  return memory_.allocate(bytes);
}

std::shared_ptr<Storage> CudaDevice::allocate_pinned(int64_t bytes) {
  refuse_after_fork();
  refuse_during_capture("allocate memory");
  return pinned_.allocate(bytes);
}

void CudaDevice::copy(void* to, const void* from, int64_t bytes, Stream stream) {
  if (bytes == 0 || to == from) return;
  context_.run("queue a copy",
               [&] { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle(stream)); });
}

EventPtr CudaDevice::record(Stream stream) { return events_.record(handle(stream)); }

EventPtr CudaDevice::record_timed(Stream stream) { return timed_events_.record(handle(stream)); }

// DLPack's 1 and 2 are the values of cudaStreamLegacy and cudaStreamPerThread.
EventPtr CudaDevice::record(ForeignStream stream) {
  return events_.record(std::bit_cast<cudaStream_t>(stream));
}

void CudaDevice::order_after(Stream stream, const EventPtr& event) {
  if (event) EventPool::order_after(context_, handle(stream), *event);
}

void CudaDevice::order_after(ForeignStream stream, const EventPtr& event) {
  if (event) EventPool::order_after(context_, std::bit_cast<cudaStream_t>(stream), *event);
}

void CudaDevice::order_after(Queue queue, const EventPtr& event) {
  if (event) EventPool::order_after(context_, queue.stream, *event);
}

void CudaDevice::record_again(const EventPtr& event) {
  EventPool::record_again(context_, handle(Stream::compute), *event, capturing == this);
}

ForeignStream CudaDevice::foreign(Stream stream) const {
  return std::bit_cast<ForeignStream>(handle(stream));
}

void CudaDevice::release_after_queued_work(std::shared_ptr<const void> owner) noexcept {
  if (!owner) return;
  try {
    DeferredDeleter::Borrowed buffer{.last_uses = {record(Stream::compute), record(Stream::copy)}};
    buffer.owner = std::move(owner);
    deleter_.add(std::move(buffer));
  } catch (const std::exception&) {
    never_release(std::move(owner));
  }
}

void CudaDevice::synchronize() {
  for (cudaStream_t stream : {copy_, compute_}) {
    context_.run("finish its work", [&] { return cudaStreamSynchronize(stream); });
  }
  deleter_.drain();
}

MemoryStats CudaDevice::memory_stats() const {
  refuse_after_fork();
  MemoryStats stats = memory_.stats();
  stats.system_allocations += pinned_.stats().system_allocations;
  return stats;
}

void CudaDevice::empty_cache() {
  refuse_after_fork();
  memory_.empty_cache();
  pinned_.empty_cache();
}

}  // namespace hr::cuda
