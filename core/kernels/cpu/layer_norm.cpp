#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

// Calls body(first) with the offset of each row.
template <class Body>
void for_each_row(const LayerNorm& norm, Body body) {
  if (norm.width == 0) return;
  parallel_ranges(norm.rows, grain_for(norm.width), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row * norm.width);
  });
}

void layer_norm(const LayerNorm& norm, float* y) {
  for_each_row(norm, [&](int64_t first) { simd().layer_norm(norm, first, y); });
}

void layer_norm_gradient(const LayerNorm& norm, const float* dy, float* dx, float* dweight_terms) {
  for_each_row(
      norm, [&](int64_t first) { simd().layer_norm_gradient(norm, first, dy, dx, dweight_terms); });
}

void rms_norm(const LayerNorm& norm, float* y) {
  for_each_row(norm, [&](int64_t first) { simd().rms_norm(norm, first, y); });
}

const auto kLayerNormKernels = Registrar(BackendKind::cpu)
                                   .add<layer_norm>(kernel::layer_norm)
                                   .add<layer_norm_gradient>(kernel::layer_norm_gradient)
                                   .add<rms_norm>(kernel::rms_norm);

}  // namespace
}  // namespace hr::cpu
