#include "base/error.hpp"
#include "kernels/cuda/cuda_kernels.hpp"

namespace hr::cuda {

int CudaKernels::choose_tile(const Convolution&, ConvolutionPass, bool) const { return 0; }

void CudaKernels::convolve(const Convolution&, const float*, const float*,
                           const ConvolutionEpilogue&, float*, WeightCache&) {
  fail(Code::internal, "this back end cannot convolve");
}

void CudaKernels::convolution_input_gradient(const Convolution&, const float*, const float*, float*,
                                             WeightCache&) {
  fail(Code::internal, "this back end cannot convolve");
}

void CudaKernels::convolution_weight_gradient(const Convolution&, const float*, const float*,
                                              float*, float*) {
  fail(Code::internal, "this back end cannot convolve");
}

}  // namespace hr::cuda
