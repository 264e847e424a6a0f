// Choosing a tile, by a model of each algorithm's time.
#include "base/sizes.hpp"
#include "kernels/cpu/convolution/algorithms.hpp"
#include "kernels/cpu/cpu_kernels.hpp"

namespace hr::cpu {

int CpuKernels::choose_tile(const Convolution& conv, ConvolutionPass, bool forced) const {
  return forced || std::min(conv.in_channels, conv.out_channels) >= 16 ? 4 : 0;
}

}  // namespace hr::cpu
