#include "kernels/cpu/paired.hpp"

#include <algorithm>
#include <vector>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/context.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/scratch.hpp"

namespace hr::cpu {
namespace {

// A block of a: it stays in L2 while the panels pass over it.
constexpr int64_t kBlockRows = 96;
constexpr int64_t kBlockDepth = 1024;

// The rows [first, first + rows) of a product that is at most kBlockDepth deep.
void multiply_rows(const Gemm& product, int64_t first, int64_t rows, const float* balance,
                   const float* panels) {
  const PairedRoutines& paired = *simd().paired;
  const int64_t stride = round_up(paired_length(product.k), kLineFloats) | kLineFloats;
  float* const block = thread_scratch();
  const MatrixOperand a = from_element(product.a, first, 0);
  const float* const elements = a.data.as<float>();
  if (a.transposed) simd().transpose(elements, a.row_stride, block, stride, product.k, rows);
  for (int64_t row = 0; row < rows; ++row) {
    float* const prepared = block + row * stride;
    paired.prepare_row(a.transposed ? prepared : elements + row * a.row_stride, product.k, balance,
                       prepared);
  }
  paired.multiply({.rows = rows,
                   .columns = product.n,
                   .depth = product.k,
                   .a = block,
                   .a_stride = stride,
                   .panel = panels,
                   .upcoming = panels,
                   .epilogue = {product.c + first * product.c_row_stride, product.c_row_stride,
                                product.accumulate}});
}

void mean_magnitudes(const MatrixOperand& matrix, int64_t rows, const std::vector<float>& factors,
                     float* means) {
  const int64_t columns = std::ssize(factors);
  const auto some_lines = [&](int64_t begin, int64_t end) {
    const int64_t row = begin * kLineFloats;
    simd().paired->mean_magnitudes(from_element(matrix, row, 0),
                                   std::min(end * kLineFloats, rows) - row, columns, factors.data(),
                                   means + row);
  };
  parallel_ranges(divide_up(rows, kLineFloats), grain_for(kLineFloats * columns), some_lines);
}

}  // namespace

bool pairing_pays(int64_t rows, int64_t columns, int64_t depth) {
  return simd().paired != nullptr && rows >= 64 && columns >= 256 && depth >= 192;
}

void find_balance(const MatrixOperand& b, int64_t depth, int64_t columns, float* balance) {
  std::vector<float> of_columns(columns);
  mean_magnitudes({b.data, b.row_stride, !b.transposed}, columns, std::vector(depth, 1.0F),
                  of_columns.data());
  for (float& mean : of_columns) mean = 1 / mean;
  mean_magnitudes(b, depth, of_columns, balance);
}

void paired_gemm(KernelContext& context, const Gemm& product) {
  if (!pairing_pays(product.m, product.n, product.k)) return kernel::gemm(context, product);
  const int64_t step = divide_up(product.k, divide_up(product.k, kBlockDepth));
  const int64_t panel_count = divide_up(product.n, kPairedColumns);
  float* const panels = context.scratch(panel_count * kPairedColumns * paired_length(step));
  float* const balance = context.scratch(step);
  const int64_t blocks =
      std::min(round_up(divide_up(product.m, kBlockRows), thread_count()), divide_up(product.m, 8));
  for (int64_t k = 0; k < product.k; k += step) {
    Gemm part = product;
    part.k = std::min(step, product.k - k);
    part.a = from_element(product.a, 0, k);
    part.b = from_element(product.b, k, 0);
    part.accumulate = product.accumulate || k > 0;
    find_balance(part.b, part.k, part.n, balance);
    parallel_tasks(panel_count, [&](int64_t panel) {
      const int64_t column = panel * kPairedColumns;
      simd().paired->pack_panels(from_element(part.b, 0, column), part.k,
                                 std::min<int64_t>(kPairedColumns, part.n - column), balance,
                                 panels + column * paired_length(part.k));
    });
    parallel_tasks(blocks, [&](int64_t block) {
      const int64_t first = part.m * block / blocks;
      multiply_rows(part, first, part.m * (block + 1) / blocks - first, balance, panels);
    });
  }
}

}  // namespace hr::cpu
