#include "kernels/cuda/cuda_kernels.hpp"
#include "kernels/cuda/launch.cuh"

namespace hr::cuda {

void CudaKernels::margins_gradient(const Margins& margins, const float* dy, float* dx) {
  const Axis axis = margins.axis;
  for_each(queue_, axis.outer * axis.extent * axis.inner, [=] __device__(int64_t at) {
    const int64_t row = at / axis.inner;
    dx[at] = sum_of_copies(margins, dy, row / axis.extent, row % axis.extent, at % axis.inner);
  });
}

}  // namespace hr::cuda
