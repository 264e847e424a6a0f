#include "kernels/noise.hpp"

#include "base/random.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

void uniform_noise(float* y, int64_t count, const uint64_t* key, uint64_t stream) {
  const uint64_t own_key = derive_key(*key, stream);
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = random_unit(own_key, i);
  });
}

const auto kNoiseKernels = Registrar(BackendKind::cpu).add<uniform_noise>(kernel::uniform_noise);

}  // namespace
}  // namespace hr::cpu
