#pragma once

#include <map>
#include <mutex>

#include "kernels/cuda/blas/cublas_api.hpp"
#include "kernels/cuda/device/queue.hpp"
#include "kernels/gemm.hpp"

namespace hr::cuda {

// Matrix products on one device, through cuBLAS. They are true float32 unless HEADRACE_TF32 is 1.
class Blas {
 public:
  // Loads cuBLAS and starts it for `queue`, or says why it cannot.
  explicit Blas(Queue queue);

  // The product without its bias and activation. No size may be zero.
  void multiply(Queue queue, const Gemm& product) { multiply(queue, product, mode_); }

  // The same, whatever HEADRACE_TF32 says.
  void multiply_in_float32(Queue queue, const Gemm& product) {
    multiply(queue, product, cublas::MathMode::float32);
  }

 private:
  struct Handle {
    cublas::Handle handle;
    cublas::MathMode mode;
  };

  void multiply(Queue queue, const Gemm& product, cublas::MathMode mode);

  // Each stream has its own, as cuBLAS requires for results that are the same every time.
  cublas::Handle handle_for(cudaStream_t stream, cublas::MathMode mode);
  void check(cublas::Status status, const char* action) const;

  const Context& context_;
  cublas::MathMode mode_;
  std::mutex mutex_;  // A handle's workspace serves one call at a time.
  std::map<cudaStream_t, Handle> handles_;
};

}  // namespace hr::cuda
