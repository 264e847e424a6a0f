// The convolution routines of one instruction set, apart from table.cpp so that both compile at
// once.
#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/depthwise_gradients.hpp"
#include "kernels/cpu/simd/patches.hpp"
#include "kernels/cpu/simd/winograd.hpp"

namespace hr::cpu {

extern const ForwardRoutines HR_FORWARD_TABLE;

extern constexpr ConvolutionRoutines HR_CONVOLUTION_TABLE = {
    .winograd = {kWinograd<1, 2, 3>, kWinograd<1, 4, 3>, kWinograd<1, 6, 3>, kWinograd<1, 2, 5>,
                 kWinograd<1, 4, 5>, kWinograd<1, 6, 5>, kWinograd<2, 2, 3>, kWinograd<4, 4, 3>,
                 kWinograd<4, 6, 3>, kWinograd<6, 6, 3>, kWinograd<2, 2, 5>, kWinograd<4, 4, 5>},
    .gather_patches = gather_patches,
    .scatter_patches = scatter_patches,
    .multiply_outer = multiply_outer,
    .depthwise_weight_gradient = depthwise_weight_gradient,
    .activate = activate,
    .forward = &HR_FORWARD_TABLE,
};

}  // namespace hr::cpu
