#include "base/error.hpp"
#include "kernels/cpu/cpu_kernels.hpp"

namespace hr::cpu {

int CpuKernels::choose_tile(const Convolution&, ConvolutionPass, bool) const { return 0; }

void CpuKernels::convolve(const Convolution&, const float*, const float*,
                          const ConvolutionEpilogue&, float*, WeightCache&) {
  fail(Code::internal, "this back end cannot convolve");
}

void CpuKernels::convolution_input_gradient(const Convolution&, const float*, const float*, float*,
                                            WeightCache&) {
  fail(Code::internal, "this back end cannot convolve");
}

void CpuKernels::convolution_weight_gradient(const Convolution&, const float*, const float*, float*,
                                             float*) {
  fail(Code::internal, "this back end cannot convolve");
}

}  // namespace hr::cpu
