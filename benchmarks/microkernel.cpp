// The GFLOP/s of one thread in the GEMM microkernel, with its operands in the cache.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "clock.h"
#include "kernels/cpu/isa.hpp"

int main() {
  constexpr int64_t kRows = 96;
  constexpr int64_t kDepth = 256;
  constexpr int64_t kStride = kDepth + hr::cpu::kLineFloats;
  constexpr int64_t kMostColumns = 64;
  constexpr int kTrials = 100;
  constexpr int kCalls = 1000;
  alignas(64) static float panel[kDepth * kMostColumns];
  alignas(64) static float c[kRows * kMostColumns];
  std::ranges::fill(panel, 0.5F);
  const std::vector<float> a(kRows * kStride, 0.25F);

  const hr::cpu::SimdKernels& table = hr::cpu::simd();
  const hr::cpu::PanelProduct product{.rows = kRows,
                                      .columns = table.tile_columns,
                                      .depth = kDepth,
                                      .a = a.data(),
                                      .a_stride = kStride,
                                      .panel = panel,
                                      .epilogue = {c, table.tile_columns}};
  const auto operations = static_cast<double>(2 * kRows * kDepth * table.tile_columns * kCalls);
  double best = 0;  // As the FMA peak is the best of its trials.
  for (int trial = 0; trial < kTrials; ++trial) {
    const double start = now();
    for (int call = 0; call < kCalls; ++call) table.multiply_panel(product);
    best = std::max(best, 1e-9 * operations / (now() - start));
  }
  std::printf("{\"gflops\": %.1f}\n", best);
  return c[0] == 0.5F * 0.25F * kDepth ? 0 : 1;
}
