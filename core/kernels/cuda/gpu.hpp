// What the CUDA kernels are called with.
#pragma once

#include "kernels/context.hpp"
#include "kernels/cuda/blas/blas.hpp"
#include "kernels/cuda/device/cuda_device.hpp"

namespace hr::cuda {

// The quickest kernels for tensor cores need rows that start a multiple of so many elements apart.
inline constexpr int64_t kTensorCoreGranule = 8;

// With channels last, a convolution is a matrix product, which tensor cores can take. Headrace's
// own float32 convolutions have channels first.
struct CudaBackend : Backend {
  CudaBackend(CudaDevice& gpu, Blas& of_gpu, Precision of_model, Precision of_products)
      : Backend{BackendKind::cuda, gpu,
                of_model == Precision::float32 ? Layout::channels_first : Layout::channels_last,
                of_model},
        blas(of_gpu),
        product_precision(of_products) {}

  Blas& blas;
  Precision product_precision;  // The model's, unless HEADRACE_TF32 lowers float32.
};

// A KernelContext of this back end. Each converts to the other, so that kernels can take this, and
// can call other kernels with it.
struct Gpu {
  Gpu(KernelContext& of_call)
      : context(of_call),
        device(static_cast<CudaDevice&>(of_call.backend().device)),
        blas(static_cast<CudaBackend&>(of_call.backend()).blas),
        queue(device.queue(Stream::compute)) {}

  operator KernelContext&() const { return context; }

  Precision precision() const { return context.backend().precision; }
  Layout layout() const { return context.backend().layout; }
  Precision product_precision() const {
    return static_cast<CudaBackend&>(context.backend()).product_precision;
  }

  // What products take without converting it, and scratch memory for so many of those.
  DType operand_dtype() const {
    return precision() == Precision::bfloat16 ? DType::bfloat16 : DType::float32;
  }
  Output operand_scratch(int64_t count) const {
    return {context.scratch<std::byte>(checked_multiply(count, size_of(operand_dtype()))),
            operand_dtype()};
  }

  KernelContext& context;
  CudaDevice& device;
  Blas& blas;
  Queue queue;
};

// For kernels that only move elements: calls `visitor` with both as unsigned integers of their
// size.
template <class Visitor>
void visit_bits(Input from, Output to, Visitor visitor) {
  const auto as = [&]<class Bits>(Bits) {
    visitor(reinterpret_cast<const Bits*>(from.address), reinterpret_cast<Bits*>(to.address));
  };
  const int64_t size = size_of(from.dtype);
  size == 1 ? as(uint8_t{}) : (size == 4 ? as(uint32_t{}) : as(uint64_t{}));
}

}  // namespace hr::cuda
