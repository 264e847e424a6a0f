#include "base/random.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/pack.cuh"
#include "kernels/noise.hpp"

namespace hr::cuda {
namespace {

void uniform_noise(const Gpu& gpu, float* y, int64_t count, const uint64_t* key, uint64_t stream) {
  for_each_pack(gpu.queue, count, [=] __device__(Slice slice) {
    const uint64_t own_key = derive_key(*key, stream);
    store(y, slice, generate([&](int lane) { return random_unit(own_key, slice.first + lane); }));
  });
}

const auto kNoiseKernels = Registrar(BackendKind::cuda).add<uniform_noise>(kernel::uniform_noise);

}  // namespace
}  // namespace hr::cuda
