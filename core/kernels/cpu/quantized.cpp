#include "kernels/cpu/quantized.hpp"

#include <algorithm>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/range.hpp"
#include "kernels/cpu/scratch.hpp"

namespace hr::cpu {
namespace {

// Gives one row of a. It may build that in `spare`, which has room for the depth.
using RowSource = FunctionRef<const float*(int64_t row, float* spare)>;

// c = a b. A task prepares its own rows of a, so that they stay in its core's cache and the whole
// product is one parallel region. Each sum is one thread's, in the order of the depth.
class QuantizedProduct {
 public:
  QuantizedProduct(int64_t rows, RowSource source, const QuantizedOperand& b,
                   const Epilogue& epilogue)
      : rows_(rows), source_(source), b_(b), epilogue_(epilogue) {}

  void run() const {
    if (rows_ == 0) return;
    const auto [across, along] = choose_grid();
    parallel_tasks(across * along, [&](int64_t task) {
      multiply(part_of(rows_, across, task / along, simd_.tile_rows),
               part_of(weights_.channels, along, task % along, simd_.tile_columns));
    });
  }

 private:
  // Each cut across the rows reads the weights once more, and each cut along them prepares the rows
  // once more.
  std::pair<int64_t, int64_t> choose_grid() const {
    constexpr double kWorkPerThread = 1 << 19;
    constexpr int64_t kBlockFloats = 96 << 10;  // Of prepared rows, which should stay in L2.
    constexpr int64_t kMostRows = 192;
    constexpr int64_t kFetchingInRows = 8;
    constexpr int64_t kPreparingInColumns = 48;
    // A product with few rows is bound by memory, as if it had more.
    const double work = static_cast<double>(std::max<int64_t>(rows_, 16) * weights_.channels) *
                        static_cast<double>(weights_.depth);
    const auto threads =
        static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, thread_count()));
    const int64_t strips = divide_up(rows_, simd_.tile_rows);
    const int64_t tiles = divide_up(weights_.channels, simd_.tile_columns);
    const int64_t fewest = divide_up(
        strips,
        std::max<int64_t>(std::min(kBlockFloats / stride_, kMostRows) / simd_.tile_rows, 1));
    std::pair<int64_t, int64_t> best;
    int64_t least = INT64_MAX;
    for (int64_t along = 1; along <= std::min(threads, tiles); ++along) {
      const int64_t across = std::min(round_up(fewest, threads / along), strips);
      const int64_t cost = divide_up(across * along, threads) *
                           (divide_up(rows_, across) + kFetchingInRows) *
                           (divide_up(tiles, along) * simd_.tile_columns + kPreparingInColumns);
      if (cost >= least) continue;
      least = cost;
      best = {across, along};
    }
    // While preparing costs next to nothing, finer cuts let a thread that is held up leave its last
    // columns to the others.
    constexpr int64_t kColumnsPerTask = 32 * kPreparingInColumns;
    if (threads > 1)
      best.second *= std::clamp<int64_t>(weights_.channels / best.second / kColumnsPerTask, 1, 8);
    return best;
  }

  void multiply(Range rows, Range columns) const {
    float* const spare = thread_scratch();
    float* const prepared = spare + round_up(weights_.depth, kLineFloats);
    // The deepest weights leave room for less than a strip.
    const int64_t room = (kGemmScratch - (prepared - spare)) / stride_;
    for (int64_t first = rows.first, end = first + rows.size; first < end; first += room) {
      const int64_t count = std::min(room, end - first);
      for (int64_t row = 0; row < count; ++row)
        routines_.prepare_row(b_, source_(first + row, spare), prepared + row * stride_);
      multiply_prepared({first, count}, columns, prepared);
    }
  }

  void multiply_prepared(Range rows, Range columns, const float* prepared) const {
    const int64_t width = simd_.tile_columns;
    // Functions other than relu are quicker on long rows.
    const Activation activation = epilogue_.activation;
    Epilogue of_tiles = epilogue_;
    if (activation.kind != Unary::relu) of_tiles.activation = {};
    for (int64_t column = columns.first, end = column + columns.size; column < end;
         column += width) {
      multiply_quantized(b_, {.weights = &weights_,
                              .channel = column,
                              .columns = std::min(width, end - column),
                              .rows = rows.size,
                              .all_rows = rows_,
                              .a = prepared,
                              .a_stride = stride_,
                              .upcoming = column + width < end ? column + width : -1,
                              .epilogue = offset_by(of_tiles, rows.first, column)});
    }
    if (activation.kind == of_tiles.activation.kind) return;
    for (int64_t row = rows.first; row < rows.first + rows.size; ++row) {
      float* const c = offset_by(epilogue_, row, columns.first).c;
      simd_.unary(activation, c, c, columns.size);
    }
  }

  int64_t rows_;
  RowSource source_;
  const QuantizedOperand& b_;
  const Epilogue& epilogue_;
  const SimdKernels& simd_ = simd();
  const PackedWeights& weights_ = *b_.weights;
  const QuantizedRoutines& routines_ = routines_for(b_);
  const int64_t stride_ = spread_stride(routines_.prepared_length(weights_));
};

void quantized_gemm(const Gemm& product, const QuantizedOperand& b) {
  const float* const a = product.a.data;
  const auto row_of_a = [&](int64_t row, float*) { return a + row * product.a.row_stride; };
  const Epilogue epilogue{.c = product.c,
                          .stride = product.c_row_stride,
                          .bias = product.bias,
                          .activation = product.activation,
                          .residual = product.residual};
  QuantizedProduct(product.m, row_of_a, b, epilogue).run();
}

// The window of one output pixel, counted over the whole batch, as (taps, channels).
const float* patch_of(const Convolution& conv, const float* x, int64_t pixel, float* spare) {
  const auto& [height, width] = conv.window;
  const int64_t channels = conv.in_channels;
  const int64_t top = pixel / width.output % height.output * height.stride - height.before;
  const int64_t left = pixel % width.output * width.stride - width.before;
  x += pixel / (width.output * height.output) * height.input * width.input * channels;
  const auto inside = [&](int64_t row, int64_t column) {
    return row >= 0 && row < height.input && column >= 0 && column < width.input;
  };
  if (height.kernel == 1 && width.dilation == 1 && inside(top, left) &&
      inside(top, left + width.kernel - 1)) {
    return x + (top * width.input + left) * channels;
  }
  for (int64_t tap = 0; tap < height.kernel * width.kernel; ++tap) {
    const int64_t row = top + tap / width.kernel * height.dilation;
    const int64_t column = left + tap % width.kernel * width.dilation;
    if (inside(row, column)) {
      std::copy_n(x + (row * width.input + column) * channels, channels, spare + tap * channels);
    } else {
      std::fill_n(spare + tap * channels, channels, 0.0F);
    }
  }
  return spare;
}

void quantized_convolve(KernelContext& context, const Convolution& conv, const float* x,
                        const QuantizedOperand& weights, const ConvolutionEpilogue& given,
                        float* y) {
  const float* bias = given.scale != nullptr ? given.shift : given.bias;
  if (given.scale != nullptr && given.bias != nullptr) {
    float* const folded = context.scratch(conv.out_channels);
    for (int64_t channel = 0; channel < conv.out_channels; ++channel)
      folded[channel] = given.bias[channel] * given.scale[channel] + given.shift[channel];
    bias = folded;
  }
  const Epilogue epilogue{.c = y,
                          .stride = conv.out_channels,
                          .bias = bias,
                          .activation = given.activation,
                          .scale = given.scale,
                          .residual = given.residual};
  const auto patch = [&](int64_t pixel, float* spare) { return patch_of(conv, x, pixel, spare); };
  const int64_t pixels = conv.batch * conv.window.height.output * conv.window.width.output;
  QuantizedProduct(pixels, patch, weights, epilogue).run();
}

void fake_quantize(const IntegerGrid& grid, const float* x, float* y, int64_t count) {
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    simd().fake_quantize(grid, x + begin, y + begin, end - begin);
  });
}

IntegerInstructions integer_instructions() { return simd().integers->instructions; }

const auto kQuantizedKernels = Registrar(BackendKind::cpu)
                                   .add<quantized_gemm>(kernel::quantized_gemm)
                                   .add<quantized_convolve>(kernel::quantized_convolve)
                                   .add<fake_quantize>(kernel::fake_quantize)
                                   .add<integer_instructions>(kernel::integer_instructions);

}  // namespace

// Widening in registers is repeated for each strip of rows, and an integer takes five instructions.
// So many rows share a piece of those that is widened once, into L1, and multiplied as float32
// weights are.
void multiply_quantized(const QuantizedOperand& b, const QuantizedBlock& block) {
  constexpr int64_t kMostRowsInRegisters = 12;
  constexpr int64_t kPieceFloats = 6 << 10;
  const QuantizedRoutines& routines = routines_for(b);
  if (b.integers || !has_scales(block.weights->encoding) || block.all_rows <= kMostRowsInRegisters)
    return routines.multiply(block);
  alignas(64) float panel[kPieceFloats];
  const int64_t depth = block.weights->depth;
  const int64_t step = kPieceFloats / simd().tile_columns;
  for (int64_t k = 0; k < depth; k += step) {
    const int64_t piece = std::min(step, depth - k);
    routines.widen_panel(block, k, piece, panel);
    simd().multiply_panel(
        {.rows = block.rows,
         .columns = block.columns,
         .depth = piece,
         .a = block.a + k,
         .a_stride = block.a_stride,
         .panel = panel,
         .epilogue = for_depth_block(block.epilogue, k == 0, k + piece == depth)});
  }
}

}  // namespace hr::cpu
