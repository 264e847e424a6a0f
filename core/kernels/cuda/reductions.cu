// Reductions. None uses atomics, so equal arguments give equal bits.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/floats.cuh"
#include "kernels/cuda/simt/lines.cuh"
#include "kernels/losses.hpp"
#include "kernels/optimizer.hpp"

namespace hr::cuda {
namespace {

// Cuts each line into `parts`, and reduces each of them into y (parts, outer, inner).
void reduce_parts(Queue queue, Reduction kind, Axis axis, int64_t parts, Input x, float* y,
                  float scale) {
  const int64_t part_extent = runs_of(kPackSize, runs_of(parts, axis.extent)) * kPackSize;
  const int64_t lines = axis.outer * axis.inner;
  const auto reduce_line = [=] __device__(const Line& line) {
    const auto step = [&](float a, float b) { return reduction_step(kind, a, b); };
    const float start = reduction_start(kind);
    const int64_t begin = blockIdx.y * part_extent;
    Pack<float> partial{{start, start, start, start}};
    line.for_each_pack(
        begin, std::min(line.extent, begin + part_extent),
        [&](Slice slice, int64_t) { partial = map(step, partial, load(x, slice, start)); });
    const auto& [first, second, third, fourth] = partial.lanes;
    const float total = line.team.all_reduce(step(step(first, second), step(third, fourth)), step);
    if (line.leads()) y[blockIdx.y * lines + line.index] = total * scale;
  };
  for_each_line(queue, axis, reduce_line, parts);
}

// Lines too few to occupy the device are cut up, as long as each thread keeps enough work to pay
// for a second launch.
int64_t parts_for(Queue queue, Axis axis) {
  constexpr int64_t kBlocksPerMultiprocessor = 8;
  constexpr int64_t kPacksPerThread = 8;
  const int64_t to_fill_device =
      kBlocksPerMultiprocessor * queue.context.multiprocessors() / blocks_for(queue, axis);
  const int64_t worthwhile =
      axis.extent / (kPacksPerThread * kPackSize * team_for(queue, axis).size);
  return std::max<int64_t>(1, std::min(to_fill_device, worthwhile));
}

__global__ void __launch_bounds__(kBlockSize)
    count_valid_kernel(SequenceMask mask, int64_t batch, float* y) {
  const int64_t steps = block_sum(batch, [&](int64_t i) {
    if (mask.lengths == nullptr) return mask.steps;
    return clamp_length(mask.lengths[i], mask.steps);
  });
  if (threadIdx.x == 0) *y = static_cast<float>(steps * mask.per_step);
}

__global__ void __launch_bounds__(kBlockSize)
    accumulate_kernel(RunningMean* mean, const float* values, int64_t count, double weight,
                      const float* weight_factor) {
  const double total = block_sum(count, [&](int64_t i) { return double{values[i]}; });
  if (weight_factor != nullptr) weight *= *weight_factor;
  // The mean over a batch of nothing but padding weighs nothing, whatever its value.
  if (threadIdx.x != 0 || weight == 0) return;
  mean->total += total * weight;
  mean->weight += static_cast<double>(count) * weight;
}

void reduce(const Gpu& gpu, Reduction reduction, Axis axis, Input x, float* y, float scale) {
  const int64_t lines = axis.outer * axis.inner;
  if (lines == 0) return;
  const int64_t parts = parts_for(gpu.queue, axis);
  if (parts == 1) return reduce_parts(gpu.queue, reduction, axis, 1, x, y, scale);
  auto* const partial = gpu.context.scratch(parts * lines);
  reduce_parts(gpu.queue, reduction, axis, parts, x, partial, 1);
  reduce_parts(gpu.queue, reduction, {1, parts, lines}, 1, partial, y, scale);
}

void argmax(const Gpu& gpu, Axis axis, const float* x, int64_t* y) {
  for_each_line(gpu.queue, axis, [=] __device__(const Line& line) {
    const int64_t position = line.argmax(x, line.extent);
    if (line.leads()) y[line.index] = position;
  });
}

void count_valid(const Gpu& gpu, const SequenceMask& mask, int64_t batch, float* y) {
  launch(gpu.queue, {1}, count_valid_kernel, mask, batch, y);
}

void accumulate(const Gpu& gpu, RunningMean* mean, const float* values, int64_t count,
                double weight, const float* weight_factor) {
  launch(gpu.queue, {1}, accumulate_kernel, mean, values, count, weight, weight_factor);
}

const auto kReductionKernels = Registrar(BackendKind::cuda)
                                   .add<reduce>(kernel::reduce)
                                   .add<argmax>(kernel::argmax)
                                   .add<count_valid>(kernel::count_valid)
                                   .add<accumulate>(kernel::accumulate);

}  // namespace
}  // namespace hr::cuda
