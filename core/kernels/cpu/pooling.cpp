#include <algorithm>
#include <vector>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

// Spares the loops over the pixels every division.
class AxisTable {
 public:
  AxisTable(PoolKind kind, const WindowAxis& axis, bool with_readers)
      : taps_(axis.output), readers_(with_readers ? axis.input : 0) {
    for (int64_t i = 0; i < std::ssize(taps_); ++i) taps_[i] = taps_of(kind, axis, i);
    for (int64_t i = 0; i < std::ssize(readers_); ++i) readers_[i] = readers_of(kind, axis, i);
  }

  PoolAxisTable view() const { return {taps_.data(), readers_.data()}; }

 private:
  std::vector<PoolTaps> taps_;
  std::vector<PoolReaders> readers_;
};

// Shares out the pixels of the result: the outputs or, for the gradient, the inputs.
template <class Body>
void for_each_range(const Pool& pool, bool gradient, Body body) {
  if (pool.batch == 0 || pool.channels == 0) return;
  const auto& [height, width] = pool.window;
  const AxisTable rows(pool.kind, height, gradient);
  const AxisTable columns(pool.kind, width, gradient);
  const int64_t inputs = height.input * width.input;
  const int64_t pixels = gradient ? inputs : height.output * width.output;
  const int64_t cost = pool.channels * std::max<int64_t>(inputs / pixels, 1);
  parallel_ranges(pool.batch * pixels, grain_for(cost), [&](int64_t begin, int64_t end) {
    body(PoolRange{pool, rows.view(), columns.view(), begin, end});
  });
}

void pool(const Pool& pool, const float* x, float* y, int32_t* positions) {
  for_each_range(pool, false, [&](const PoolRange& range) { simd().pool(range, x, y, positions); });
}

void pool_gradient(const Pool& pool, const float* dy, const int32_t* positions, float* dx) {
  for_each_range(pool, true,
                 [&](const PoolRange& range) { simd().pool_gradient(range, dy, positions, dx); });
}

const auto kPoolingKernels =
    Registrar(BackendKind::cpu).add<pool>(kernel::pool).add<pool_gradient>(kernel::pool_gradient);

}  // namespace
}  // namespace hr::cpu
