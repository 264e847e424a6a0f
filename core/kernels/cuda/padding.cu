#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/padding.hpp"

namespace hr::cuda {
namespace {

void padding_gradient(const Gpu& gpu, const Padding& padding, const float* dy, float* dx) {
  const Axis axis = padding.axis;
  for_each(gpu.queue, axis.outer * axis.extent * axis.inner, [=] __device__(int64_t at) {
    const int64_t row = at / axis.inner;
    dx[at] = sum_of_copies(padding, dy, row / axis.extent, row % axis.extent, at % axis.inner);
  });
}

const auto kPaddingKernels =
    Registrar(BackendKind::cuda).add<padding_gradient>(kernel::padding_gradient);

}  // namespace
}  // namespace hr::cuda
