// One GPU as the CUDA runtime sees it, and the checking of calls made on it.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <string>

#include "kernels/cuda/device/shutdown.hpp"

namespace hr::cuda {

// The release of the toolkit that this was built with: 13 for CUDA 13.x.
inline constexpr int kMajorVersion = CUDART_VERSION / 1000;

// A device's primary context, which other libraries in the process share.
class Context {
 public:
  // Makes the context current on this thread, and then puts back the one that was. Meanwhile the
  // thread ignores other threads' captures of graphs, which by default forbid it to allocate, query
  // or wait, and fail if it tries. Headrace's streams take no part in them.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    ShutdownGuard shutdown_guard_;
    cudaStreamCaptureMode capture_mode_ =
        cudaStreamCaptureModeThreadLocal;  // The one not in force.
    void* previous_ = nullptr;
    int (*restore_)(void* context) = nullptr;  // Null if the context was current already.
  };

  explicit Context(int index);

  // "cuda:0 (NVIDIA H100 80GB HBM3)".
  const std::string& description() const { return description_; }
  int capability() const { return capability_; }  // 90 for sm_90.
  int multiprocessors() const { return multiprocessors_; }
  int64_t most_shared_bytes() const { return most_shared_bytes_; }  // That a block can ask for.
  int64_t cache_bytes() const { return cache_bytes_; }              // Of L2.
  bool cooperative() const { return cooperative_; }  // Whether it has cooperative launches.

  // Fails if the build has no code that this card and its driver can run. In probe.cu.
  cudaError_t load_a_kernel() const;

  // Raises unless `status` is success. `action` completes "could not ...".
  void check(cudaError_t status, const char* action) const;

  // Runs `call`, which returns a status, in this context.
  template <class Call>
  void run(const char* action, Call call) const {
    const Scope scope(*this);
    check(call(), action);
  }

 private:
  void* handle_ = nullptr;
  std::string description_;
  int capability_ = 0;
  int multiprocessors_ = 0;
  int64_t most_shared_bytes_ = 0;
  int64_t cache_bytes_ = 0;
  bool cooperative_ = false;
};

// Whether this process was forked from one that had started CUDA. It must then leave CUDA and the
// back end's locks alone. The first call marks the start.
bool inherited_through_fork();
void refuse_after_fork();

// "out of memory (cudaErrorMemoryAllocation)".
std::string describe(cudaError_t status);

}  // namespace hr::cuda
