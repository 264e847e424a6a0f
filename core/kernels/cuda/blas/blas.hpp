#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "kernels/cuda/blas/cublas_api.hpp"
#include "kernels/cuda/device/queue.hpp"
#include "kernels/gemm.hpp"
#include "kernels/precision.hpp"

namespace hr::cuda {

// Matrix products on one device. No size may be zero. The operands a and b are both float32 or both
// bfloat16, and c may be bfloat16 if they are. Read as column-major, a row-major matrix is its own
// transpose, so cuBLAS computes c' = b' a'.
class Blas {
 public:
  // Loads cuBLAS and starts it, or says why it cannot.
  explicit Blas(const Context& context);

  // The product without its bias, residual and activation.
  void multiply(Queue queue, const Gemm& product, Precision precision);

  // Whether cuBLASLt can express the whole product. The next two are in fused.cpp.
  static bool has_epilogue_for(const Gemm& product, Precision precision);

  // That, with `bias` as c's dtype in place of the product's. False if cuBLASLt has no algorithm
  // for it, and then nothing was queued.
  bool multiply_and_finish(Queue queue, const Gemm& product, Input bias, Precision precision);

 private:
  // Without one of its own, cuBLAS would allocate within a graph, and might choose another
  // algorithm.
  struct Workspace {
    std::unique_ptr<void, cudaError_t (*)(void*)> memory{nullptr, cudaFree};
    size_t bytes = 0;
  };

  const Workspace& workspace_of(Queue queue) const {
    return workspaces_[static_cast<size_t>(queue.lane)];
  }
  void check(cublas::Status status, const char* action) const;

  const Context& context_;
  std::array<Workspace, kLanes> workspaces_;
  cublas::LtHandle lt_ = nullptr;

  std::mutex mutex_;  // Guards the handle and its stream.
  cublas::Handle handle_ = nullptr;
  cudaStream_t stream_ = nullptr;
};

}  // namespace hr::cuda
