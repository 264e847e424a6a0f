// The build defines HR_ISA, HR_LANES, HR_REGISTERS and the tables' names. See vector.hpp for this
// folder's rules.
#include "kernels/cpu/simd/batch_norm.hpp"
#include "kernels/cpu/simd/cells.hpp"
#include "kernels/cpu/simd/ctc.hpp"
#include "kernels/cpu/simd/elementwise.hpp"
#include "kernels/cpu/simd/gemm.hpp"
#include "kernels/cpu/simd/layer_norm.hpp"
#include "kernels/cpu/simd/lines.hpp"
#include "kernels/cpu/simd/pooling.hpp"
#include "kernels/cpu/simd/response_norm.hpp"
#include "kernels/cpu/simd/rounding.hpp"
#include "kernels/cpu/simd/transpose.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {

extern const AttentionRoutines HR_ATTENTION_TABLE;
extern const ConvolutionRoutines HR_CONVOLUTION_TABLE;
extern const QuantizedRoutines HR_INTEGER_TABLE, HR_WIDENING_TABLE;

extern constexpr SimdKernels HR_TABLE = {
    .name = HR_ISA,
    .lanes = kLanes,
    .tile_rows = kTileRows,
    .tile_columns = kTileColumns,
    .attention = &HR_ATTENTION_TABLE,
    .convolution = &HR_CONVOLUTION_TABLE,
    .integers = &HR_INTEGER_TABLE,
    .widening = &HR_WIDENING_TABLE,
    .gemm = gemm,
    .gemm_by_columns = gemm_by_columns,
    .gemm_by_dots = gemm_by_dots,
    .gemm_in_place = gemm_in_place,
    .gemm_packed = gemm_packed,
    .gemm_few_rows = gemm_few_rows,
    .pack_panels = pack_panels,
    .multiply_panel = multiply_panel,
    .multiply_row = multiply_row,
    .cell_step = cell_step,
    .cell_step_back = cell_step_back,
    .transpose = transpose,
    .unary = unary,
    .unary_gradient = unary_gradient,
    .binary = binary,
    .select = select,
    .widen_bytes = widen_bytes,
    .fake_quantize = fake_quantize,
    .dropout = dropout,
    .reduce = reduce,
    .softmax = softmax,
    .softmax_gradient = softmax_gradient,
    .normalizers = normalizers,
    .scaled_softmax = scaled_softmax,
    .ctc_step = ctc_step,
    .layer_norm = layer_norm,
    .rms_norm = rms_norm,
    .layer_norm_gradient = layer_norm_gradient,
    .pool = pool,
    .pool_gradient = pool_gradient,
    .channel_moments = channel_moments,
    .channel_sums = channel_sums,
    .batch_norm_gradient = batch_norm_gradient,
    .fold_statistics = fold_statistics,
    .scale_channels = scale_channels,
    .response_norm = response_norm,
    .response_norm_gradient = response_norm_gradient,
    .all_within = all_within,
    .sum_of_squares = sum_of_squares,
    .update = update,
};

}  // namespace hr::cpu
