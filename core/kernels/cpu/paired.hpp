// Paired products: Winograd's inner product, which trades a multiplication for two additions.
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms belong to a row of a and to a column of b, so they are summed once for each.
// AMD's Zen has two adders beside its two FMA units. Pairing two terms of every three keeps all
// four busy, with three multiply-adds a cycle where the FMA units alone do two.
//
// Adding a to b would round the smaller away, so both are first scaled by powers of two. Each row
// of b is divided by its "balance", and that column of a is multiplied by it: a feature in large
// units, with small weights, then counts like any other. After that each row of a and each column
// of b is brought to a size near 1, so a sum's error is relative to the norms of its own two.
//
// An infinity counts as a NaN. One in a spoils its own row of the result, and one in b spoils all.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {

inline constexpr int kPairedTurn = 6;      // Terms in a turn of the microkernel.
inline constexpr int kPairedColumns = 32;  // Of a panel.

// The floats in a prepared row of a, and the rows of a panel. The depth is padded with zeros to
// whole turns, and followed by the sum of the pairs' own products and by the scale.
[[gnu::always_inline]] constexpr int64_t paired_length(int64_t depth) {
  return (depth + kPairedTurn - 1) / kPairedTurn * kPairedTurn + 2;
}

// As SimdKernels, single-threaded. Operands are float32, and no size is zero.
struct PairedRoutines {
  // `means` (rows) of |matrix (rows, columns)| times `factors` (columns), as powers of two.
  void (*mean_magnitudes)(const MatrixOperand& matrix, int64_t rows, int64_t columns,
                          const float* factors, float* means);

  // Rewrites (depth, columns) of b as panels of (paired_length(depth), kPairedColumns).
  void (*pack_panels)(const MatrixOperand& b, int64_t depth, int64_t columns, const float* balance,
                      float* panels);

  // `prepared` may be `row` itself.
  void (*prepare_row)(const float* row, int64_t depth, const float* balance, float* prepared);

  // Prepared rows times any number of panels.
  void (*multiply)(const PanelProduct& product);
};

// Whether this processor has paired products, and one of these sizes repays the preparation.
bool pairing_pays(int64_t rows, int64_t columns, int64_t depth);

// `balance` (depth) of b (depth, columns): the mean magnitude of each row, once every column has
// been divided by its own, so that no single column or element decides it.
void find_balance(const MatrixOperand& b, int64_t depth, int64_t columns, float* balance);

// c = a b, or c += a b, for one batch of floats. Unless pairing pays, kernel::gemm does it.
void paired_gemm(KernelContext& context, const Gemm& product);

}  // namespace hr::cpu
