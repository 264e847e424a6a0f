// The single-threaded routines that simd/ provides once for each instruction set. Threads,
// allocation and errors all stay on this side of the table.
#pragma once

#include <cstdint>

#include "kernels/gemm.hpp"
#include "kernels/normalization.hpp"
#include "kernels/optimizer.hpp"
#include "kernels/pooling.hpp"
#include "kernels/quantized.hpp"
#include "kernels/recurrence.hpp"
#include "kernels/reductions.hpp"

namespace hr::cpu {

inline constexpr int kLineFloats = 16;  // Of a cache line.

// The floats of scratch memory that a GEMM routine may use. They are aligned to a cache line.
inline constexpr int64_t kGemmScratch = int64_t{736} << 10;

// `width` neighbouring lines of `length` elements each, `stride` apart within a line. With a stride
// of 1 they are consecutive rows, and otherwise they start at consecutive elements.
struct Lines {
  int64_t length;
  int64_t stride;
  int64_t width;
};

// Where a product's sums go, and what happens to them on the way, as in Gemm.
struct Epilogue {
  float* c = nullptr;
  int64_t stride = 0;
  bool accumulate = false;
  const float* bias = nullptr;
  Activation activation;
  float product_scale = 1;
  float c_scale = 1;
  const float* scale = nullptr;     // For each column, before the bias. Or null.
  const float* residual = nullptr;  // Laid out as c, and added before the activation. Or null.
  bool by_rows = false;             // The scale and the bias are each row's, not each column's.
};

[[gnu::always_inline]] inline Epilogue offset_by(Epilogue epilogue, int64_t row, int64_t column) {
  epilogue.c += row * epilogue.stride + column;
  if (epilogue.bias != nullptr) epilogue.bias += epilogue.by_rows ? row : column;
  if (epilogue.scale != nullptr) epilogue.scale += epilogue.by_rows ? row : column;
  if (epilogue.residual != nullptr) epilogue.residual += row * epilogue.stride + column;
  return epilogue;
}

// Later blocks add to the first, and only the last one finishes the sum.
[[gnu::always_inline]] inline Epilogue for_depth_block(Epilogue epilogue, bool first, bool last) {
  if (!first) {
    epilogue.accumulate = true;
    epilogue.c_scale = 1;
  }
  if (!last) {
    epilogue.scale = epilogue.bias = epilogue.residual = nullptr;
    epilogue.activation = {};
  }
  return epilogue;
}

// a (rows, depth) times one packed panel (depth, columns) of at most tile_columns.
struct PanelProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  int64_t a_stride;
  const float* panel;
  const float* upcoming;  // The panel that this thread will need next, or null.
  Epilogue epilogue;
};

// The slots of a GRU's gates. The extra one holds W_hn h + b_hn, or r h if the reset comes first.
enum GruSlot : uint8_t { kReset, kUpdate, kCandidate, kExtra };

// Some units of some sequences at one step.
template <class Row>
struct CellBlock {
  Cell cell;
  // The half of a step of gru_reset_first that has the reset gate. Going back, dc then holds the
  // gradient of r h.
  bool reset_only;
  int64_t units;
  int64_t slot;    // From one gate to the next.
  int64_t hidden;  // From one gate's slopes to the next.
  const Row* rows;
  int64_t row_count;
};

// One sequence. Each pointer is to the first of the units.
struct CellRow {
  float* gates;  // Sums on the way in, and gates on the way out.
  const float* h;
  const float* c;
  float* next_h;
  float* next_c;
  float* y;
};

struct CellRowBack {
  const float* gates;
  const float* h;  // Before the step, as is c.
  const float* c;
  const float* dy;  // May be null.
  float* dh;        // After the step on the way in. On the way out, before it, without W_hh's part.
  float* dc;        // After the step on the way in, and before it on the way out.
  float* input_slopes;  // The gradients of the gates' sums over x.
  float* state_slopes;  // Those of their sums over h, which differ only for Cell::gru.
};

// A pool's geometry along one axis, worked out once for all images.
struct PoolAxisTable {
  const PoolTaps* taps;        // By output.
  const PoolReaders* readers;  // By input. Only the gradient has them.
};

// The pixels [begin, end) of a pool's result, or of its gradient's, counted over the whole batch.
struct PoolRange {
  Pool pool;
  PoolAxisTable rows;
  PoolAxisTable columns;
  int64_t begin;
  int64_t end;
};

struct AttentionRoutines;
struct ConvolutionRoutines;
struct CtcStep;
struct PairedRoutines;
struct QuantizedRoutines;

// Unless noted, each does what the kernel or the Operation of its name does, on one range or one
// batch.
struct SimdKernels {
  const char* name;
  int64_t lanes;
  int64_t tile_rows;
  int64_t tile_columns;
  const AttentionRoutines* attention;
  const ConvolutionRoutines* convolution;
  const PairedRoutines* paired;  // Null unless the processor has adders to spare.
  const QuantizedRoutines* integers;
  const QuantizedRoutines* widening;

  // Three ways to one product. `gemm` has vectors along the rows of c, and packs b.
  // `gemm_by_columns` has them along the columns, and packs a. `gemm_by_dots` has them along k and
  // packs nothing, but needs floats, with b transposed and a not.
  void (*gemm)(const Gemm& product, float* scratch);
  void (*gemm_by_columns)(const Gemm& product, float* scratch);
  void (*gemm_by_dots)(const Gemm& product, float* scratch);

  // As `gemm`, without blocking or packing, for a plain product of floats that has some depth.
  void (*gemm_in_place)(const Gemm& product, float* scratch);

  // As `gemm`, given what pack_panels makes of b's whole depth. The second needs an a of floats
  // that is not transposed, and some depth. It sums in another order.
  void (*gemm_packed)(const Gemm& product, const float* packed_b, float* scratch);
  void (*gemm_few_rows)(const Gemm& product, const float* packed_b);

  // Rewrites (depth, columns) of b as panels of (depth, tile_columns), zero-padded to whole
  // vectors.
  void (*pack_panels)(const MatrixOperand& b, int64_t depth, int64_t columns, float* panels);
  void (*multiply_panel)(const PanelProduct& product);
  void (*multiply_row)(const PanelProduct& product);  // For one row. It sums in another order.

  void (*cell_step)(const CellBlock<CellRow>& block);
  void (*cell_step_back)(const CellBlock<CellRowBack>& block);

  // to (columns, rows) = from (rows, columns).
  void (*transpose)(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                    int64_t rows, int64_t columns);

  void (*unary)(Activation function, const float* x, float* y, int64_t count);
  void (*unary_gradient)(Activation function, const float* saved, const float* dy, float* dx,
                         int64_t count);
  void (*binary)(Binary function, const float* a, int64_t a_stride, const float* b,
                 int64_t b_stride, float* out, int64_t count);
  void (*select)(const float* condition, const float* a, const float* b, float* y, int64_t count);
  void (*widen_bytes)(const uint8_t* x, float* y, int64_t count);
  void (*fake_quantize)(const IntegerGrid& grid, const float* x, float* y, int64_t count);
  void (*dropout)(const float* x, float* y, int64_t begin, int64_t end, float rate, uint64_t key);

  void (*reduce)(Reduction reduction, Lines lines, const float* x, float* y, float scale);
  void (*softmax)(bool logarithm, Lines lines, const float* x, float* y);
  void (*softmax_gradient)(bool logarithm, Lines lines, const float* y, const float* dy, float* dx);

  // `normalizers` (width, 2) has each line's maximum and log(sum(exp(x - maximum))). From those,
  // the second gives y = softmax(x), times the line's entry in `scales`.
  void (*normalizers)(Lines lines, const float* x, float* normalizers);
  void (*scaled_softmax)(Lines lines, const float* x, const float* normalizers, const float* scales,
                         float* y);

  void (*ctc_step)(const CtcStep& step);

  // One row, which starts at `first` in every (rows, width) array.
  void (*layer_norm)(const LayerNorm& norm, int64_t first, float* y);
  void (*rms_norm)(const LayerNorm& norm, int64_t first, float* y);
  void (*layer_norm_gradient)(const LayerNorm& norm, int64_t first, const float* dy, float* dx,
                              float* dweight_terms);

  void (*pool)(const PoolRange& range, const float* x, float* y, int32_t* positions);
  void (*pool_gradient)(const PoolRange& range, const float* dy, const int32_t* positions,
                        float* dx);

  // These take channels last: `axis.outer` pixels. `moments` (2, channels) = the mean of x -
  // origin, and the sum of the squared deviations from it. `sums` (2, channels) += those of dy and
  // of dy * (x - mean). `slopes` (2, channels) are what dx takes from dy: a constant, and a factor
  // on x - mean.
  void (*channel_moments)(Axis axis, const float* x, const float* origin, float* moments);
  void (*channel_sums)(Axis axis, const float* x, const float* mean, const float* dy, float* sums);
  void (*batch_norm_gradient)(Axis axis, const float* x, const float* saved, const float* slopes,
                              const float* dy, float* dx);
  void (*fold_statistics)(const BatchNorm& norm, float* scale, float* shift);
  void (*scale_channels)(Axis axis, const ChannelScaling& scaling, const float* x, float* y);
  void (*response_norm)(const ResponseNorm& norm, const float* x, float* y);
  void (*response_norm_gradient)(const ResponseNorm& norm, const float* x, const float* dy,
                                 float* dx, float* workspace);

  bool (*all_within)(const float* x, int64_t count, float limit);  // False for a NaN.
  double (*sum_of_squares)(const float* x, int64_t count);
  void (*update)(const UpdateRule& rule, const ParameterUpdate& update, int64_t begin, int64_t end);
};

}  // namespace hr::cpu
