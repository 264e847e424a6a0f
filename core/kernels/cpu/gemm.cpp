#include <algorithm>
#include <bit>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/scratch.hpp"

namespace hr::cpu {
namespace {

// A thread is worth waking for this many multiplications.
constexpr double kWorkPerThread = 1 << 18;

struct Method {
  void (*routine)(const Gemm&, float*);
  bool packs_a;  // Then the vectors run along the columns of c.
};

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

Method choose_method(const Gemm& product) {
  const SimdKernels& table = simd();
  const bool thin = std::min(product.m, product.n) <= table.lanes * 3 / 4;
  const bool floats =
      product.a.data.dtype == DType::float32 && product.b.data.dtype == DType::float32;
  if (thin && floats && !product.a.transposed && product.b.transposed &&
      product.k >= 4 * table.lanes) {
    return {table.gemm_by_dots, false};
  }
  // In multiplications: those of the padded vectors, and what packing and transposing cost.
  const auto cost = [&](int64_t rows, int64_t columns, bool packing_transposes) {
    const double packing = packing_transposes ? 16 : 8;
    return static_cast<double>(round_up(columns, table.lanes)) *
           (static_cast<double>(rows) + packing) * static_cast<double>(product.k);
  };
  const double transposing = 16 * static_cast<double>(product.m * product.n);
  const bool by_columns = cost(product.n, product.m, !product.a.transposed) + transposing <
                          cost(product.m, product.n, product.b.transposed);
  return {by_columns ? table.gemm_by_columns : table.gemm, by_columns};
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

struct Span {
  int64_t first;
  int64_t size;
};

// Part `index` of `parts`, cut at multiples of `unit`.
Span part_of(int64_t size, int64_t unit, int64_t parts, int64_t index) {
  const auto boundary = [&](int64_t i) {
    return std::min(size, divide_up(size, unit) * i / parts * unit);
  };
  return {boundary(index), boundary(index + 1) - boundary(index)};
}

Gemm block_of(Gemm product, int64_t batch, Span rows, Span columns) {
  product.m = rows.size;
  product.n = columns.size;
  product.a = from_element(advanced(product.a, batch * product.a.batch_stride), rows.first, 0);
  product.b = from_element(advanced(product.b, batch * product.b.batch_stride), 0, columns.first);
  const int64_t offset =
      batch * product.c_batch_stride + rows.first * product.c_row_stride + columns.first;
  product.c += offset;
  if (product.residual != nullptr) product.residual += offset;
  if (product.bias != nullptr) product.bias += columns.first;
  return product;
}

// b as panels of its whole depth. Null unless they would be made at every call, and can be kept.
const float* kept_panels(KernelContext& context, const Gemm& product, const Method& method) {
  const SimdKernels& table = simd();
  const MatrixOperand& b = product.b;
  if (!product.reuses_b || method.routine != table.gemm || product.batches != 1 ||
      !context.keeps(b.data.address)) {
    return nullptr;
  }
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

// Chooses a routine by the shape, and shares c over the pool. No sum is ever split between threads,
// so the bits do not depend on their number.
void gemm(KernelContext& context, const Gemm& given) {
  if (given.m == 0 || given.n == 0 || given.batches == 0) return;
  const Gemm product = with_vectors_along_k(given);
  const Method method = choose_method(product);
  const SimdKernels& table = simd();
  const float* const kept = kept_panels(context, product, method);
  const int64_t granule = kept != nullptr ? table.tile_columns : table.lanes;
  // A product with few rows is bound by memory, as if it had more rows.
  const int64_t rows = std::max<int64_t>(product.m, table.lanes);
  const double work =
      static_cast<double>(rows * product.n * product.batches) * static_cast<double>(product.k);
  const auto threads =
      static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, thread_count()));
  const int64_t across = method.packs_a ? product.n : product.m;
  const int64_t along = method.packs_a ? product.m : product.n;
  const bool whole_batches = product.batches % threads == 0 || product.batches >= 4 * threads;
  const Grid grid =
      whole_batches ? Grid{1, 1} : choose_grid(threads, across, along, product.k, granule);
  const int64_t blocks = grid.across * grid.along;
  const int64_t tasks = product.batches * blocks;
  parallel_ranges(tasks, tasks / threads, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const Span strips = part_of(across, 1, grid.across, task % blocks / grid.along);
      const Span panels = part_of(along, granule, grid.along, task % grid.along);
      if (panels.size == 0) continue;
      const Gemm block = block_of(product, task / blocks, method.packs_a ? panels : strips,
                                  method.packs_a ? strips : panels);
      if (kept != nullptr) {
        table.gemm_packed(block, kept + panels.first * product.k, thread_scratch());
      } else {
        method.routine(block, thread_scratch());
      }
    }
  });
}

const auto kGemmKernels = Registrar(BackendKind::cpu).add<gemm>(kernel::gemm);

}  // namespace
}  // namespace hr::cpu
