// What the CUDA kernels are called with.
#pragma once

#include "kernels/context.hpp"
#include "kernels/cuda/blas/blas.hpp"
#include "kernels/cuda/device/cuda_device.hpp"

namespace hr::cuda {

struct CudaBackend : Backend {
  explicit CudaBackend(CudaDevice& gpu)
      : Backend{BackendKind::cuda, gpu, Layout::channels_first}, blas(gpu.queue(Stream::compute)) {}

  Blas blas;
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
