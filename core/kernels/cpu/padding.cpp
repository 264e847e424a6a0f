#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/padding.hpp"

namespace hr::cpu {
namespace {

void padding_gradient(const Padding& padding, const float* dy, float* dx) {
  const Axis& axis = padding.axis;
  if (axis.extent == 0 || axis.inner == 0) return;
  const int64_t padded = padding.before + axis.extent + padding.after;

  // The elements [first, end) of each line have one copy, and no more.
  const auto copied = [&](int64_t margin) {
    return margin <= 0 ? -margin : (padding.reflect ? margin + 1 : 1);
  };
  const int64_t first = std::min(copied(padding.before), axis.extent);
  const int64_t end = std::max(axis.extent - copied(padding.after), first);

  const auto sum_line = [&](int64_t outer) {
    float* line = dx + outer * axis.extent * axis.inner;
    const auto sum_edge = [&](int64_t from, int64_t to) {
      for (int64_t index = from; index < to; ++index) {
        for (int64_t inner = 0; inner < axis.inner; ++inner) {
          line[index * axis.inner + inner] = sum_of_copies(padding, dy, outer, index, inner);
        }
      }
    };
    sum_edge(0, first);
    if (first < end) {
      std::copy_n(dy + (outer * padded + padding.before + first) * axis.inner,
                  (end - first) * axis.inner, line + first * axis.inner);
    }
    sum_edge(end, axis.extent);
  };
  parallel_ranges(axis.outer, grain_for(axis.extent * axis.inner), [&](int64_t from, int64_t to) {
    for (int64_t outer = from; outer < to; ++outer) sum_line(outer);
  });
}

const auto kPaddingKernels =
    Registrar(BackendKind::cpu).add<padding_gradient>(kernel::padding_gradient);

}  // namespace
}  // namespace hr::cpu
