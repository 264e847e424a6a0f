#include "kernels/cuda/device/context.hpp"

namespace hr::cuda {
namespace {

__global__ void probe_kernel() {}

}  // namespace

// Every file is compiled for the same architectures, so this kernel stands for them all.
cudaError_t Context::load_a_kernel() const {
  const Scope scope(*this);
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, probe_kernel);
}

}  // namespace hr::cuda
