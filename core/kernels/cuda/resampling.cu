// Resizing along one axis. In the gradient each input sums its readers, so it needs no atomics.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/resampling.hpp"

namespace hr::cuda {
namespace {

TapTable tap_table(const Gpu& gpu, const Resampling& r) {
  const int64_t width = most_taps(r);
  const TapTable table{gpu.context.scratch<TapRun>(r.outputs),
                       gpu.context.scratch(checked_multiply(r.outputs, width)), width};
  for_each(gpu.queue, r.outputs, [=] __device__(int64_t output) { find_taps(r, table, output); });
  return table;
}

void resample(const Gpu& gpu, const Resampling& r, const float* x, float* y) {
  const TapTable table = tap_table(gpu, r);
  const Axis axis = r.axis;
  for_each(gpu.queue, axis.outer * r.outputs * axis.inner, [=] __device__(int64_t at) {
    const int64_t row = at / axis.inner;
    const int64_t outer = row / r.outputs;
    const int64_t output = row - outer * r.outputs;
    const float* line = x + outer * axis.extent * axis.inner + (at - row * axis.inner);
    const TapRun taps = table.taps[output];
    float sum = taps.end > taps.first ? 0 : r.fill;
    for (int64_t input = taps.first; input < taps.end; ++input) {
      sum += line[input * axis.inner] * tap_weight(table, output, input);
    }
    y[at] = sum;
  });
}

void resample_gradient(const Gpu& gpu, const Resampling& r, const float* dy, float* dx) {
  const TapTable table = tap_table(gpu, r);
  const Axis axis = r.axis;
  const int64_t outputs = r.outputs;
  auto* const readers = gpu.context.scratch<TapRun>(axis.extent);
  for_each(gpu.queue, axis.extent, [=] __device__(int64_t input) {
    readers[input] = readers_of(table.taps, outputs, input);
  });
  for_each(gpu.queue, axis.outer * axis.extent * axis.inner, [=] __device__(int64_t at) {
    const int64_t row = at / axis.inner;
    const int64_t outer = row / axis.extent;
    const int64_t input = row - outer * axis.extent;
    const float* line = dy + outer * outputs * axis.inner + (at - row * axis.inner);
    const TapRun run = readers[input];
    float sum = 0;
    for (int64_t output = run.first; output < run.end; ++output) {
      sum += line[output * axis.inner] * tap_weight(table, output, input);
    }
    dx[at] = sum;
  });
}

const auto kResamplingKernels = Registrar(BackendKind::cuda)
                                    .add<resample>(kernel::resample)
                                    .add<resample_gradient>(kernel::resample_gradient);

}  // namespace
}  // namespace hr::cuda
