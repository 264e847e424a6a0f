// The attention routines of one instruction set, apart from table.cpp so that both compile at once.
#include "kernels/cpu/simd/attention.hpp"
#include "kernels/cpu/simd/attention_gradient.hpp"

namespace hr::cpu {

extern constexpr AttentionRoutines HR_ATTENTION_TABLE = {.attend = attend,
                                                         .attend_back = attend_back};

}  // namespace hr::cpu
