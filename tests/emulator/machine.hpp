// The emulated machine's settings, counters and lock, and how its calls fail.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/function_ref.hpp"
#include "base/text.hpp"
#include "chips.hpp"
#include "control.h"

namespace emulator {

inline constexpr int kMaxDevices = 2;

// Reads as NaN in floats, and as -1 in integers.
inline constexpr int kPoison = 0xFF;

// control.h describes these.
struct Variables {
  int64_t thread_order = HR_THREADS_SHUFFLED;
  int64_t stream_order = HR_STREAMS_MIXED;
  int64_t seed = 0;
  int64_t patience = 16;
  int64_t memory_limit = int64_t{4} << 30;
  int64_t driver_version = CUDART_VERSION;
  int64_t devices = kMaxDevices;
  int64_t cublas = 1;
  int64_t rounding = 1;
  int64_t epilogues = 1;
  int64_t nccl = 0;
  int64_t graphs = 1;
  int64_t machine_code = 1;
  int64_t async_free = 1;
  int64_t teardown_ms = 0;

  int64_t allocations = 0;
  int64_t frees = 0;
  int64_t most_pinned = 0;
  int64_t events = 0;
  int64_t event_queries = 0;
  int64_t event_waits = 0;
  int64_t stream_waits = 0;
  int64_t queued = 0;
  int64_t contexts = 0;
  int64_t captures = 0;
  int64_t float32_products = 0;
  int64_t tf32_products = 0;
  int64_t bfloat16_products = 0;
  int64_t fused_products = 0;
};

struct Failure : std::runtime_error {
  Failure(cudaError_t code, const std::string& message) : runtime_error(message), status(code) {}

  cudaError_t status;
};

template <class... Parts>
[[noreturn]] void refuse(cudaError_t status, const Parts&... parts) {
  throw Failure(status, hr::concat(parts...));
}

// The capture of a graph. Another library's is in the global mode, and has no streams here.
struct Capture {
  std::thread::id thread;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  cudaStream_t origin = nullptr;
  cudaGraph_t graph = nullptr;  // Null once it has ended.
  bool invalidated = false;
};

struct Machine : Variables {
  Machine();

  // Null if there is none of this name.
  int64_t* variable(std::string_view name);

  std::mutex mutex;  // Held by every call, and while queued work runs.
  std::mt19937_64 random;
  Chip chip = kChips[0];
  std::vector<std::shared_ptr<Capture>> open_captures;
  bool torn_down = false;
  // As on a GPU, the failure of a kernel fails every later call on its device.
  std::array<std::optional<Failure>, kMaxDevices> failures;
};

Machine& machine();

// The device whose context is current on this thread, or -1.
int& current_context();

// As in CUDA, a thread without a context starts device 0.
int current_device();
void start_device(int device);
void raise_if_failed(int device);

cudaStreamCaptureMode& capture_mode();  // Of this thread.

// For the calls that CUDA counts as unsafe during a capture, which they also invalidate. Those that
// wait for the whole device are refused whatever the thread's mode is.
void refuse_during_capture(const char* function, bool waits_for_device = false);

// Within a call: gives up the lock for a moment.
void let_other_threads_in();

// Runs an API call under the lock, and turns a Failure into its status.
cudaError_t call(hr::FunctionRef<void()> body);

}  // namespace emulator
