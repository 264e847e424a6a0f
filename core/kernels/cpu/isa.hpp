// Choosing among the instruction sets that simd/ is compiled for.
#pragma once

#include <string>

#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {

// The best that this machine runs, or the one that HEADRACE_ISA names. Chosen once.
const SimdKernels& simd();

// Best first, separated by spaces.
const std::string& available_isas();

}  // namespace hr::cpu
