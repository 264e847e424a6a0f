#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/cpu_kernels.hpp"
#include "kernels/formulas.hpp"

namespace hr::cpu {

void CpuKernels::embedding(const Lookup& lookup, const float* table, float* y, FaultSink sink) {
  for (const int64_t token : std::span(lookup.tokens, lookup.count)) {
    if (!is_row(lookup, token)) report(sink, token, lookup.rows - 1);
  }
  const int64_t width = lookup.width;
  parallel_ranges(lookup.count, grain_for(width), [&](int64_t begin, int64_t end) {
    for (int64_t position = begin; position < end; ++position) {
      if (const int64_t token = lookup.tokens[position]; is_row(lookup, token)) {
        std::copy_n(table + token * width, width, y + position * width);
      } else {
        std::fill_n(y + position * width, width, 0.0F);
      }
    }
  });
}

// Each thread owns some rows of the table and reads all the tokens, so every sum runs in the
// tokens' order, however many threads there are.
void CpuKernels::embedding_gradient(const Lookup& lookup, const float* dy, float* dtable) {
  if (lookup.rows == 0) return;
  const int64_t width = lookup.width;
  const int64_t work_per_row = width * (1 + lookup.count / lookup.rows);
  parallel_ranges(lookup.rows, grain_for(work_per_row), [&](int64_t begin, int64_t end) {
    std::fill(dtable + begin * width, dtable + end * width, 0.0F);
    for (int64_t position = 0; position < lookup.count; ++position) {
      const int64_t token = lookup.tokens[position];
      if (token < begin || token >= end) continue;
      float* row = dtable + token * width;
      simd_.binary(Binary::add, row, 1, dy + position * width, 1, row, width);
    }
  });
}

}  // namespace hr::cpu
