#include "kernels/cuda/device/context.hpp"

#include "base/error.hpp"
#include "base/os.hpp"
#include "kernels/cuda/device/shared_library.hpp"

namespace hr::cuda {
namespace {

// The runtime's cudaSetDevice cannot put back "no context": on a thread that had none, it would
// create one on device 0, at a cost of hundreds of megabytes there. The driver's calls can.
struct Driver {
  SharedLibrary library{"libcuda.so.1", "the NVIDIA driver", "install it again"};
  int (*get_context)(void** context) = library.function("cuCtxGetCurrent");
  int (*set_context)(void* context) = library.function("cuCtxSetCurrent");
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

void check_driver(int result) {
  if (result != 0) fail(Code::device, "could not switch CUDA contexts: driver error ", result);
}

void* current_context() {
  void* context = nullptr;
  check_driver(driver().get_context(&context));
  return context;
}

}  // namespace

Context::Scope::Scope(const Context& context) {
  refuse_after_fork();
  previous_ = current_context();
  if (previous_ != context.handle_) {
    check_driver(driver().set_context(context.handle_));
    restore_ = driver().set_context;
  }
  // Only now, since on a thread without a context it would start device 0. It fails only where the
  // call that follows does too.
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
}

Context::Scope::~Scope() {
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
  // This fails only if the caller's context is gone, which its own next call will report.
  if (restore_ != nullptr) restore_(previous_);
}

Context::Context(int index) : description_(concat("cuda:", index)) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "read its properties");
  description_ += concat(" (", properties.name, ")");
  capability_ = 10 * properties.major + properties.minor;
  multiprocessors_ = properties.multiProcessorCount;
  most_shared_bytes_ = static_cast<int64_t>(properties.sharedMemPerBlockOptin);
  cache_bytes_ = properties.l2CacheSize;
  cooperative_ = properties.cooperativeLaunch != 0;

  void* const previous = current_context();
  const cudaError_t status = cudaSetDevice(index);
  handle_ = current_context();
  check_driver(driver().set_context(previous));
  check(status, "start");
  shut_down_at_exit();
}

void Context::check(cudaError_t status, const char* action) const {
  if (status == cudaSuccess) return;
  fail(status == cudaErrorMemoryAllocation ? Code::memory : Code::device, description_,
       " could not ", action, ": ", describe(status));
}

bool inherited_through_fork() {
  static const uint64_t generation_at_start = os::fork_generation();
  return os::fork_generation() != generation_at_start;
}

void refuse_after_fork() {
  if (!inherited_through_fork()) return;
  fail(Code::state,
       "CUDA cannot be used in a process forked after it was started; create such processes with "
       "the 'spawn' method");
}

std::string describe(cudaError_t status) {
  return concat(cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
}

}  // namespace hr::cuda
