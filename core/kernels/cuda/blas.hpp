#pragma once

#include <mutex>

#include "kernels/cuda/cublas_api.hpp"
#include "kernels/cuda/queue.hpp"
#include "kernels/types.hpp"

namespace hr::cuda {

// Matrix products on one stream, through cuBLAS. They are true float32 unless HEADRACE_TF32 is 1.
class Blas {
 public:
  // Loads cuBLAS, or says why it cannot.
  explicit Blas(Queue queue);

  // The product without its bias and activation. No size may be zero.
  void multiply(const Gemm& product);

 private:
  void check(cublas::Status status, const char* action) const;

  const Context& context_;
  std::mutex mutex_;  // A handle's workspace serves one call at a time.
  cublas::Handle handle_ = nullptr;
};

}  // namespace hr::cuda
