#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/cpu_kernels.hpp"

namespace hr::cpu {

void CpuKernels::margins_gradient(const Margins& margins, const float* dy, float* dx) {
  const Axis& axis = margins.axis;
  if (axis.extent == 0 || axis.inner == 0) return;
  const int64_t padded = margins.before + axis.extent + margins.after;

  // The elements [first, end) of each line have one copy, and no more.
  const auto copied = [&](int64_t margin) {
    return margin <= 0 ? -margin : (margins.reflect ? margin + 1 : 1);
  };
  const int64_t first = std::min(copied(margins.before), axis.extent);
  const int64_t end = std::max(axis.extent - copied(margins.after), first);

  const auto sum_line = [&](int64_t outer) {
    float* line = dx + outer * axis.extent * axis.inner;
    const auto sum_edge = [&](int64_t from, int64_t to) {
      for (int64_t index = from; index < to; ++index) {
        for (int64_t inner = 0; inner < axis.inner; ++inner) {
          line[index * axis.inner + inner] = sum_of_copies(margins, dy, outer, index, inner);
        }
      }
    };
    sum_edge(0, first);
    if (first < end) {
      std::copy_n(dy + (outer * padded + margins.before + first) * axis.inner,
                  (end - first) * axis.inner, line + first * axis.inner);
    }
    sum_edge(end, axis.extent);
  };
  parallel_ranges(axis.outer, grain_for(axis.extent * axis.inner), [&](int64_t from, int64_t to) {
    for (int64_t outer = from; outer < to; ++outer) sum_line(outer);
  });
}

}  // namespace hr::cpu
