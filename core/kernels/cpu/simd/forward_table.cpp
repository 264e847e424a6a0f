// The routines of direct convolution's forward pass, for one instruction set.
#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/simd/depthwise.hpp"
#include "kernels/cpu/simd/direct.hpp"
#include "kernels/cpu/simd/planes.hpp"

namespace hr::cpu {

extern constexpr ForwardRoutines HR_FORWARD_TABLE = {
    .multiply_windows = multiply_windows,
    .depthwise = depthwise,
    .copy_grid = copy_grid,
    .scale_grid = scale_grid,
    .filter_planes = filter_planes,
    .multiply_planes = multiply_planes,
};

}  // namespace hr::cpu
