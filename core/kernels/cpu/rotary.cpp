#include "kernels/rotary.hpp"

#include "base/thread_pool.hpp"
#include "kernels/cpu/assign_each.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/strided_iterator.hpp"

namespace hr::cpu {
namespace {

void rotate_row(int64_t half, const float* x, const float* cos, const float* sin, float* y) {
  assign_each(y, half, [=](int64_t i) { return x[i] * cos[i] - x[half + i] * sin[i]; });
  assign_each(y + half, half,
              [=](int64_t i) { return x[half + i] * cos[half + i] + x[i] * sin[half + i]; });
}

void rotate_halves(const Rotation& rotation, const float* x, const float* cos, const float* sin,
                   float* y) {
  if (rotation.rows == 0) return;
  const int64_t width = 2 * rotation.half;
  parallel_ranges(rotation.rows, grain_for(width), [&](int64_t begin, int64_t end) {
    StridedIterator at(rotation.rank, rotation.extent, begin);
    for (int64_t row = begin; row < end; ++row) {
      const auto offset = [&](int operand) { return at.offset(rotation.strides[operand]); };
      rotate_row(rotation.half, x + offset(0), cos + offset(1), sin + offset(2), y + row * width);
      at.advance(1, [](int64_t, int64_t) {});
    }
  });
}

const auto kRotaryKernels = Registrar(BackendKind::cpu).add<rotate_halves>(kernel::rotate_halves);

}  // namespace
}  // namespace hr::cpu
