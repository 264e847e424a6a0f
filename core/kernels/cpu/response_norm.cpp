#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

// Calls body(the norm of some pixels, their offset), with few enough to stay in the cache.
template <class Body>
void for_each_block(const ResponseNorm& norm, Body body) {
  if (norm.axis.extent == 0) return;
  const int64_t pixels = grain_for(norm.axis.extent);
  parallel_ranges(norm.axis.outer, pixels / 4 + 1, [&](int64_t begin, int64_t end) {
    for (ResponseNorm block = norm; begin < end; begin += pixels) {
      block.axis.outer = std::min(pixels, end - begin);
      body(block, begin * norm.axis.extent);
    }
  });
}

void response_norm(const ResponseNorm& norm, const float* x, float* y) {
  for_each_block(norm, [&](const ResponseNorm& block, int64_t at) {
    simd().response_norm(block, x + at, y + at);
  });
}

void response_norm_gradient(const ResponseNorm& norm, const float* x, const float* dy, float* dx,
                            float* workspace) {
  for_each_block(norm, [&](const ResponseNorm& block, int64_t at) {
    simd().response_norm_gradient(block, x + at, dy + at, dx + at, workspace + at);
  });
}

const auto kResponseNormKernels = Registrar(BackendKind::cpu)
                                      .add<response_norm>(kernel::response_norm)
                                      .add<response_norm_gradient>(kernel::response_norm_gradient);

}  // namespace
}  // namespace hr::cpu
