#include "kernels/cuda/device/shutdown.hpp"

#include <atomic>
#include <cstdlib>
#include <thread>

#include "base/deadline.hpp"
#include "base/error.hpp"
#include "kernels/cuda/device/context.hpp"
#include "kernels/cuda_backend.hpp"

namespace hr::cuda {
namespace {

constexpr int64_t kTimeoutMs = 2000;
constexpr int kCallersThread = -1;

std::atomic<bool> exiting{false};
std::atomic<int> shutdowns{0};
std::atomic<int> background_calls{0};  // Under way.
thread_local int shutdowns_at_start = kCallersThread;

}  // namespace

ShutdownGuard::ShutdownGuard() {
  if (shutdowns_at_start == kCallersThread) return;
  ++background_calls;
  if (shutdowns == shutdowns_at_start && !exiting) return;
  --background_calls;
  fail(Code::state, "Headrace has been shut down, and its threads no longer use the GPU");
}

ShutdownGuard::~ShutdownGuard() {
  if (shutdowns_at_start != kCallersThread) --background_calls;
}

void shut_down_at_exit() {
  std::atexit([] {
    exiting = true;
    shut_down();
  });
}

void mark_background_thread() { shutdowns_at_start = shutdowns; }

void shut_down() {
  ++shutdowns;
  const Deadline deadline = deadline_after(kTimeoutMs);
  while (background_calls > 0 && !inherited_through_fork() && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace hr::cuda
