#include "kernels/cuda/cuda_kernels.hpp"

#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/cuda_device.hpp"
#include "tensor/storage.hpp"

namespace hr::cuda {

CudaKernels::CudaKernels(CudaDevice& device)
    : device_(device),
      queue_(device.queue(Stream::compute)),
      blas_(std::make_unique<Blas>(queue_)) {}

CudaKernels::~CudaKernels() = default;

void CudaKernels::gemm(const Gemm& product) {
  if (product.m == 0 || product.n == 0 || product.batches == 0) return;
  if (product.k == 0) return apply_epilogue(queue_, product, product.accumulate);
  blas_->multiply(queue_, product);
  if (product.bias != nullptr || product.activation.kind != Unary::identity) {
    apply_epilogue(queue_, product, true);
  }
}

std::shared_ptr<void> CudaKernels::scratch_bytes(int64_t bytes) {
  const std::shared_ptr<Storage> storage = device_.allocate(bytes);
  return {storage, storage->data()};
}

void widen(int index, const Conversion& conversion, const void* from, void* to, int64_t count) {
  widen(cuda_device(index).queue(Stream::copy), conversion, from, to, count);
}

}  // namespace hr::cuda
