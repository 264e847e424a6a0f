// The CUDA runtime's calls for devices, memory, streams and events.
#include <cuda_runtime.h>

#include <cstring>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/deadline.hpp"
#include "graphs.hpp"
#include "machine.hpp"
#include "memory.hpp"
#include "streams.hpp"

using namespace emulator;

namespace {

bool overlap(const void* a, const void* b, size_t bytes) {
  const auto first = reinterpret_cast<uintptr_t>(a);
  const auto second = reinterpret_cast<uintptr_t>(b);
  return (first < second ? second - first : first - second) < bytes;
}

bool is_on_device(const Allocation* side) { return side != nullptr && side->device != kPinned; }

const char* kind_of_copy(const Allocation* to, const Allocation* from) {
  if (is_on_device(to) == is_on_device(from)) return "copy";
  return is_on_device(to) ? "upload" : "download";
}

// CUDA does not promise that this waits for queued work, so here it never does.
cudaError_t free_memory(void* data, bool pinned) {
  return call([&] {
    refuse_during_capture("freeing memory");
    fail_queued_uses(find_allocation(data));
    release(data, pinned);
  });
}

// Of cudaFreeAsync, with the point in its stream after which it may be taken away.
std::vector<std::pair<void*, Point>>& retired_memory() {
  static auto* const blocks = new std::vector<std::pair<void*, Point>>;
  return *blocks;
}

// As in CUDA, that memory can be allocated again only after a wait on the host.
cudaError_t synchronize(const char* function, bool whole_device, hr::FunctionRef<void()> wait) {
  return call([&] {
    refuse_during_capture(function, whole_device);
    wait();
    std::erase_if(retired_memory(), [](const auto& retired) {
      if (!retired.second.passed()) return false;
      fail_queued_uses(find_allocation(retired.first));
      release(retired.first, false);
      return true;
    });
  });
}

}  // namespace

cudaError_t cudaDriverGetVersion(int* version) {
  return call([&] { *version = static_cast<int>(machine().driver_version); });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call([&] {
    if (machine().driver_version / 1000 < CUDART_VERSION / 1000) {
      refuse(cudaErrorInsufficientDriver, "the driver is missing or too old");
    }
    if (machine().devices <= 0) refuse(cudaErrorNoDevice, "there is no device");
    *count = static_cast<int>(std::min<int64_t>(machine().devices, kMaxDevices));
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  const Chip& chip = machine().chip;
  *properties = {.name = "Headrace's emulator, not a GPU",
                 .multiProcessorCount = chip.multiprocessors,
                 .sharedMemPerBlockOptin = static_cast<size_t>(chip.most_shared_bytes_of_a_block()),
                 .l2CacheSize = chip.cache_bytes,
                 .major = chip.capability / 10,
                 .minor = chip.capability % 10};
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return call([&] { start_device(device); });
}

cudaError_t cudaDeviceSynchronize() {
  return synchronize(__func__, true, [] { host_wait_for_device(current_device()); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode());
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  return call([&] {
    refuse_during_capture("cudaMalloc");
    *data = allocate(current_device(), bytes);
  });
}

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  return call([&] {
    refuse_during_capture("cudaHostAlloc");
    current_device();
    *data = allocate(kPinned, bytes);
  });
}

cudaError_t cudaFree(void* data) { return free_memory(data, false); }

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  return call([&] {
    if (machine().async_free == 0) refuse(cudaErrorNotSupported, "there are no memory pools");
    refuse_if_captured(find_stream(stream).captured, cudaErrorInvalidValue,
                       "freeing cudaMalloc's memory");
    retired_memory().emplace_back(data, find_stream(stream).end());
  });
}

cudaError_t cudaFreeHost(void* data) { return free_memory(data, true); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call([&] {
    Stream& queue = find_stream(stream);
    if (overlap(to, from, bytes)) refuse(cudaErrorInvalidValue, "the sides of a copy overlap");
    std::vector sides{find_range(to, bytes), find_range(from, bytes)};
    const char* kind = kind_of_copy(sides[0], sides[1]);
    // An upload from pageable memory is only staged by the time the call returns.
    const bool staged = sides[1] == nullptr && is_on_device(sides[0]);
    const bool pageable = std::erase(sides, nullptr) > 0;
    if (staged) {
      host_wait_for_stream(queue);
      const std::string staging(static_cast<const char*>(from), bytes);
      return queue.submit({kind, sides, [=] { std::memcpy(to, staging.data(), bytes); }, bytes});
    }
    queue.submit({kind, sides, [=] { std::memcpy(to, from, bytes); }, bytes});
    if (pageable) host_wait_for_stream(queue);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call([&] {
    if (flags != cudaStreamNonBlocking) {
      refuse(cudaErrorInvalidValue, "only non-blocking streams are emulated");
    }
    *stream = create_stream(current_device()).handle();
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event) {
  return call([&] {
    Stream& queue = find_stream(stream);
    if (queue.captured.capture || event->captured.capture) return capture_wait(queue, *event);
    if (event->point) queue.wait_for(*event->point);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return synchronize(__func__, false, [&] { host_wait_for_stream(find_stream(stream)); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  static auto* const events = new std::deque<CUevent_st>;
  return call([&] {
    *event = &events->emplace_back(
        CUevent_st{.device = current_device(), .timed = (flags & cudaEventDisableTiming) == 0});
    ++machine().events;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return call([&] {
    Stream& queue = find_stream(stream);
    if (queue.device() != event->device) {
      refuse(cudaErrorInvalidResourceHandle, "an event and its stream are on different devices");
    }
    const bool external = flags == cudaEventRecordExternal;
    if (queue.captured.capture) return capture_record(queue, *event, external);
    if (external) refuse(cudaErrorIllegalState, "an external record outside a capture");
    event->record(queue);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  bool passed = true;
  const cudaError_t status = call([&] {
    ++machine().event_queries;
    refuse_during_capture("cudaEventQuery");
    refuse_if_captured(event->captured, cudaErrorCapturedEvent, "a query of an event");
    if (const std::optional<Point>& point = event->point) {
      if (++event->polls >= machine().patience) point->stream->run_until(point->operations, false);
      passed = point->passed();
    }
    raise_if_failed(event->device);
  });
  return status == cudaSuccess && !passed ? cudaErrorNotReady : status;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return synchronize(__func__, false, [&] {
    refuse_if_captured(event->captured, cudaErrorCapturedEvent, "a wait for an event");
    if (event->point) host_wait_for_event(Point(*event->point));
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call([&] {
    for (const CUevent_st* event : {start, end}) {
      if (!event->timed || !event->point) {
        refuse(cudaErrorInvalidResourceHandle, "timing an event that was not recorded with timing");
      }
      if (!event->point->passed()) refuse(cudaErrorNotReady, "timing an event that is not done");
    }
    *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  });
}
