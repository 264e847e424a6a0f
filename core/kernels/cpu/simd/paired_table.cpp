// The paired products, which are compiled only for 32 registers of 16 lanes.
#include "kernels/cpu/simd/paired_microkernel.hpp"
#include "kernels/cpu/simd/paired_operands.hpp"

namespace hr::cpu {

extern constexpr PairedRoutines HR_PAIRED_TABLE = {
    .mean_magnitudes = mean_magnitudes,
    .pack_panels = pack_paired_panels,
    .prepare_row = prepare_paired_row,
    .multiply = multiply_paired,
};

}  // namespace hr::cpu
