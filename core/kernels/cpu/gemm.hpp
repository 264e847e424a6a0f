#pragma once

#include "kernels/types.hpp"

namespace hr::cpu {

// Chooses a routine by the shape, and shares c over the pool. No sum is ever split between threads,
// so the bits do not depend on their number.
void parallel_gemm(const Gemm& given);

}  // namespace hr::cpu
