#include <algorithm>
#include <bit>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/range.hpp"
#include "kernels/cpu/scratch.hpp"

namespace hr::cpu {
namespace {

// A thread is worth waking for this many multiplications.
constexpr double kWorkPerThread = 1 << 18;

// The most rows that have a path of their own over kept weights.
constexpr int64_t kFewRows = 48;

// See the routines in SimdKernels.
enum class Method : uint8_t { packing, by_columns, by_dots, in_place, kept, kept_few_rows };

// The memory of a single row or column is also that of its transpose.
Gemm with_vectors_along_k(Gemm product) {
  if (product.n == 1 && !product.b.transposed && product.b.row_stride == 1) {
    product.b.row_stride = product.k;
    product.b.transposed = true;
  }
  if (product.m == 1 && product.a.transposed && product.a.row_stride == 1) {
    product.a.row_stride = product.k;
    product.a.transposed = false;
  }
  return product;
}

// Packing b does not pay if it is near the core already, or if next to no rows read it.
bool is_better_in_place(const Gemm& product) {
  const bool plain = product.a.data.dtype == DType::float32 &&
                     product.b.data.dtype == DType::float32 && !product.accumulate &&
                     product.bias == nullptr && product.residual == nullptr &&
                     product.activation.kind == Unary::identity && product.k > 0;
  const bool small = product.m <= 128 && product.n <= 128 && product.k <= 128;
  return plain && (small || (product.m <= 4 && !product.b.transposed));
}

// `keepable` says that a packed b would serve later calls too.
Method choose_method(const Gemm& product, bool keepable) {
  const int64_t lanes = simd().lanes;
  const bool rows_of_floats = product.a.data.dtype == DType::float32 && !product.a.transposed;
  // One row gains too little from packed weights to be worth their memory.
  const int64_t thin = lanes * 3 / 4;
  if ((product.m <= (keepable ? 1 : thin) || product.n <= thin) && rows_of_floats &&
      product.b.data.dtype == DType::float32 && product.b.transposed && product.k >= 4 * lanes) {
    return Method::by_dots;
  }
  // In multiplications: those of the padded vectors, and what packing and transposing cost.
  const auto cost = [&](int64_t rows, int64_t columns, double packing) {
    return static_cast<double>(round_up(columns, lanes)) * (static_cast<double>(rows) + packing) *
           static_cast<double>(product.k);
  };
  const auto packing = [](bool transposes) { return transposes ? 16.0 : 8.0; };
  const double transposing = 16 * static_cast<double>(product.m * product.n);
  const bool in_place = is_better_in_place(product);
  const bool packs_b = !keepable && (!in_place || product.b.transposed);
  if (cost(product.n, product.m, packing(!product.a.transposed)) + transposing <
      cost(product.m, product.n, packs_b ? packing(product.b.transposed) : 0)) {
    return Method::by_columns;
  }
  if (!keepable) return in_place ? Method::in_place : Method::packing;
  return product.m <= kFewRows && rows_of_floats ? Method::kept_few_rows : Method::kept;
}

// How c is cut: `across` its vectors, which repeats the packing, and `along` them.
struct Grid {
  int64_t across;
  int64_t along;
};

Grid choose_grid(int64_t threads, int64_t across, int64_t along, int64_t depth, int64_t granule) {
  // Across the vectors are a layer's units, in both passes and in the update. Giving a thread the
  // same ones each time keeps their weights in its cache, which is worth packing a small operand
  // again.
  constexpr int64_t kSmallOperand = 1 << 16;
  const int64_t reading = along * depth <= kSmallOperand ? 0 : 16;
  const SimdKernels& table = simd();
  Grid best{1, 1};
  int64_t least = INT64_MAX;
  for (int64_t parts = std::min(threads, divide_up(across, table.tile_rows)); parts >= 1; --parts) {
    const Grid grid{parts, std::min(threads / parts, divide_up(along, granule))};
    const int64_t cost = (divide_up(across, grid.across) + reading) *
                         (round_up(divide_up(along, grid.along), granule) + reading);
    if (cost < least - least / 64) {
      best = grid;
      least = cost;
    }
  }
  return best;
}

Gemm block_of(Gemm product, int64_t batch, Range rows, Range columns) {
  product.m = rows.size;
  product.n = columns.size;
  product.a = from_element(advanced(product.a, batch * product.a.batch_stride), rows.first, 0);
  product.b = from_element(advanced(product.b, batch * product.b.batch_stride), 0, columns.first);
  const int64_t offset =
      batch * product.c_batch_stride + rows.first * product.c_row_stride + columns.first;
  product.c = product.c + offset;
  if (product.residual != nullptr) product.residual = product.residual + offset;
  if (product.bias != nullptr) product.bias += columns.first;
  return product;
}

// b as panels of its whole depth, made once for each version of it.
const float* kept_panels(KernelContext& context, const Gemm& product) {
  const SimdKernels& table = simd();
  const MatrixOperand& b = product.b;
  const int64_t width = table.tile_columns;
  const int64_t panels = divide_up(product.n, width);
  return context.packed(
      b.data.address,
      {WeightCache::gemm_panels, product.k, product.n, b.row_stride, b.transposed ? 1 : 0,
       std::bit_cast<int32_t>(b.scale)},
      panels * width * product.k, [&](float* packed) {
        parallel_ranges(panels, grain_for(width * product.k), [&](int64_t begin, int64_t end) {
          table.pack_panels(from_element(b, 0, begin * width), product.k,
                            std::min(end * width, product.n) - begin * width,
                            packed + begin * width * product.k);
        });
      });
}

// A product with few rows is bound by memory, as if it had more rows.
double work_of(const Gemm& product) {
  const int64_t rows = std::max<int64_t>(product.m, simd().lanes);
  return static_cast<double>(rows * product.n * product.batches) * static_cast<double>(product.k);
}

int64_t threads_for(const Gemm& product) {
  return static_cast<int64_t>(
      std::clamp<double>(work_of(product) / kWorkPerThread, 1, thread_count()));
}

// Nothing is packed, so the work can be cut finer than the threads, and one that is held up leaves
// its last blocks to the others.
void multiply_kept(const Gemm& product, const float* panels, bool few_rows) {
  constexpr double kWorkPerTask = 1 << 21;
  constexpr int64_t kRowsPerTask = 192;
  const SimdKernels& table = simd();
  const int64_t threads = threads_for(product);
  const int64_t panel_count = divide_up(product.n, table.tile_columns);
  const int64_t tasks =
      threads * static_cast<int64_t>(std::clamp<double>(
                    work_of(product) / kWorkPerTask / static_cast<double>(threads), 1, 8));
  // Each cut across the rows reads the weights once more. Few rows are never cut, since their
  // number decides the order of the sums.
  int64_t across = std::clamp<int64_t>(product.m / kRowsPerTask, 1, tasks);
  if (panel_count % threads != 0 && panel_count < 4 * threads) across = round_up(across, threads);
  if (few_rows || threads == 1) across = 1;
  int64_t along = threads == 1 ? 1 : std::min(divide_up(tasks, across), panel_count);
  // A block of c is added to once for each piece of the depth, so it should stay in L2 meanwhile.
  constexpr int64_t kMostBlockFloats = 64 << 10;
  const int64_t block_rows = std::min(divide_up(product.m, across), kRowsPerTask);
  along = std::max(along, block_rows * product.n / kMostBlockFloats / threads * threads);
  parallel_tasks(across * along, [&](int64_t task) {
    const Range rows = part_of(product.m, across, task / along, table.tile_rows);
    const Range columns = part_of(product.n, along, task % along, table.tile_columns);
    if (rows.size == 0) return;
    const Gemm block = block_of(product, 0, rows, columns);
    const float* const own = panels + columns.first * product.k;
    few_rows ? table.gemm_few_rows(block, own) : table.gemm_packed(block, own, thread_scratch());
  });
}

// `packs_a` says that the routine's vectors run along the columns of c.
void multiply_in_blocks(const Gemm& product, void (*routine)(const Gemm&, float*), bool packs_a) {
  const int64_t lanes = simd().lanes;
  const int64_t threads = threads_for(product);
  const int64_t across = packs_a ? product.n : product.m;
  const int64_t along = packs_a ? product.m : product.n;
  const bool whole_batches = product.batches % threads == 0 || product.batches >= 4 * threads;
  const Grid grid =
      whole_batches ? Grid{1, 1} : choose_grid(threads, across, along, product.k, lanes);
  const int64_t blocks = grid.across * grid.along;
  const int64_t tasks = product.batches * blocks;
  parallel_ranges(tasks, tasks / threads, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const Range strips = part_of(across, grid.across, task % blocks / grid.along);
      const Range panels = part_of(along, grid.along, task % grid.along, lanes);
      if (panels.size == 0) continue;
      routine(
          block_of(product, task / blocks, packs_a ? panels : strips, packs_a ? strips : panels),
          thread_scratch());
    }
  });
}

// Chooses a routine by the shape, and shares c over the pool. No sum is ever split between threads,
// so the bits do not depend on their number.
void gemm(KernelContext& context, const Gemm& given) {
  if (given.m == 0 || given.n == 0 || given.batches == 0) return;
  const Gemm product = with_vectors_along_k(given);
  const bool keepable = product.reuses_b && product.batches == 1 && product.k > 0 &&
                        context.keeps(product.b.data.address);
  switch (const Method method = choose_method(product, keepable)) {
    case Method::packing: return multiply_in_blocks(product, simd().gemm, false);
    case Method::by_columns: return multiply_in_blocks(product, simd().gemm_by_columns, true);
    case Method::by_dots: return multiply_in_blocks(product, simd().gemm_by_dots, false);
    case Method::in_place: return multiply_in_blocks(product, simd().gemm_in_place, false);
    case Method::kept:
    case Method::kept_few_rows:
      multiply_kept(product, kept_panels(context, product), method == Method::kept_few_rows);
  }
}

const auto kGemmKernels = Registrar(BackendKind::cpu).add<gemm>(kernel::gemm);

}  // namespace
}  // namespace hr::cpu
