// Softmax and what is built on it, with the checks of labels and lengths.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/faults.cuh"
#include "kernels/cuda/simt/lines.cuh"
#include "kernels/losses.hpp"

namespace hr::cuda {
namespace {

struct Normalizer {
  float maximum;
  float sum;  // Of exp(x - maximum).
};

// In one pass: each thread rescales its sum whenever its maximum rises.
__device__ Normalizer normalizer_of(const Line& line, const float* x, int64_t length) {
  const auto larger = [](float a, float b) { return larger_or_nan(a, b); };
  float maximum = -INFINITY;
  float sum = 0;
  line.for_each_pack(0, length, [&](Slice slice, int64_t) {
    const Pack<float> values = load(x, slice, -INFINITY);
    float raised = maximum;
    for_each_lane(kPackSize, [&](int lane) { raised = larger(raised, values.lanes[lane]); });
    if (raised == -INFINITY) return;  // Masked scores add nothing, and -inf - -inf is NaN.
    sum = sum * expf(maximum - raised) +
          sum_of(map([&](float value) { return expf(value - raised); }, values));
    maximum = raised;
  });
  const float overall = line.team.all_reduce(maximum, larger);
  return {overall, line.team.sum(sum * expf(maximum - overall))};
}

// log(sum), with the leading 1 kept out of the sum, so that a result near 0 keeps its digits.
__device__ float precise_log_sum(const Line& line, const float* x, int64_t length, float maximum) {
  float ties = 0;
  float rest = 0;
  line.for_each_pack(0, length, [&](Slice slice, int64_t) {
    const Pack<float> values = load(x, slice, -INFINITY);
    for_each_lane(kPackSize, [&](int lane) {
      const float shifted = values.lanes[lane] - maximum;
      ties += shifted == 0 ? 1.0F : 0.0F;
      rest += shifted == 0 ? 0.0F : expf(shifted);
    });
  });
  const float others = line.team.sum(ties) - 1;
  return log1pf(others + line.team.sum(rest));
}

__device__ void write_zeros(const Line& line, int64_t begin, float* y) {
  line.for_each_pack(begin, line.extent,
                     [&](Slice slice, int64_t) { store(y, slice, Pack<float>{}); });
}

__device__ int64_t valid_length(const Softmax& softmax, const Line& line) {
  return line.exists ? softmax_length(softmax, line.outer) : 0;
}

constexpr int64_t kNoLabel = -1;

// kNoLabel for a row that is padding, or whose label is bad.
__device__ int64_t label_of(const Classification& task, const Line& row) {
  if (!row.exists || !is_valid(task.mask, row.index)) return kNoLabel;
  const int64_t label = task.labels[row.index];
  return label >= 0 && label < task.classes ? label : kNoLabel;
}

__device__ void report_if_bad(const Classification& task, int64_t row, FaultSink sink) {
  const auto is_bad = [&](int64_t i) {
    return is_valid(task.mask, i) && (task.labels[i] < 0 || task.labels[i] >= task.classes);
  };
  if (is_bad(row)) report(sink, row, is_bad, task.labels[row], task.classes - 1);
}

Axis rows_of(const Classification& task) { return {task.rows, task.classes, 1}; }

void softmax(const Gpu& gpu, const Softmax& softmax, const float* x, float* y) {
  for_each_line(gpu.queue, softmax.axis, [=] __device__(const Line& line) {
    const int64_t length = valid_length(softmax, line);
    const Normalizer normalizer = normalizer_of(line, x, length);
    const float factor = softmax.logarithm ? precise_log_sum(line, x, length, normalizer.maximum)
                                           : 1 / normalizer.sum;
    const auto normalize = [&](float value) {
      const float shifted = value - normalizer.maximum;
      return softmax.logarithm ? shifted - factor : expf(shifted) * factor;
    };
    line.for_each_pack(
        0, length, [&](Slice slice, int64_t) { store(y, slice, map(normalize, load(x, slice))); });
    write_zeros(line, length, y);
  });
}

void softmax_gradient(const Gpu& gpu, const Softmax& softmax, const float* y, const float* dy,
                      float* dx) {
  for_each_line(gpu.queue, softmax.axis, [=] __device__(const Line& line) {
    const int64_t length = valid_length(softmax, line);
    float total = 0;
    line.for_each_pack(0, length, [&](Slice slice, int64_t) {
      const auto term = [](float output, float slope) { return softmax_term<Math>(output, slope); };
      const Pack<float> slopes = load(dy, slice);
      total += sum_of(softmax.logarithm ? slopes : map(term, load(y, slice), slopes));
    });
    total = line.team.sum(total);
    const auto gradient = [&](float output, float slope) {
      return softmax_slope<Math>(softmax.logarithm, output, slope, total);
    };
    line.for_each_pack(0, length, [&](Slice slice, int64_t) {
      store(dx, slice, map(gradient, load(y, slice), load(dy, slice)));
    });
    write_zeros(line, length, dx);
  });
}

void zero_padding(const Gpu& gpu, const SequenceMask& mask, const float* x, float* y,
                  int64_t count) {
  for_each_pack(gpu.queue, count, [=] __device__(Slice slice) {
    Pack<float> values = load(x, slice);
    for_each_lane(slice.size, [&](int lane) {
      if (!is_valid(mask, slice.first + lane)) values.lanes[lane] = 0;
    });
    store(y, slice, values);
  });
}

void check_lengths(const Gpu& gpu, const int64_t* lengths, int64_t batch, int64_t steps,
                   FaultSink sink) {
  for_each(gpu.queue, batch, [=] __device__(int64_t sequence) {
    const auto is_bad = [&](int64_t i) { return lengths[i] < 0 || lengths[i] > steps; };
    if (is_bad(sequence)) report(sink, sequence, is_bad, lengths[sequence], steps);
  });
}

void cross_entropy(const Gpu& gpu, const Classification& task, float* losses, float* normalizers,
                   FaultSink sink) {
  for_each_line(gpu.queue, rows_of(task), [=] __device__(const Line& row) {
    const int64_t label = label_of(task, row);
    const bool counts = label != kNoLabel;
    const Normalizer normalizer = normalizer_of(row, task.logits, counts ? row.extent : 0);
    if (!row.leads()) return;
    const float maximum = counts ? normalizer.maximum : 0;
    const float log_sum = counts ? logf(normalizer.sum) : 0;
    normalizers[2 * row.index] = maximum;
    normalizers[2 * row.index + 1] = log_sum;
    losses[row.index] = counts ? (maximum - task.logits[row.first + label]) + log_sum : 0;
    if (!counts) report_if_bad(task, row.index, sink);
  });
}

void cross_entropy_gradient(const Gpu& gpu, const Classification& task, const float* normalizers,
                            const float* dlosses, float* dlogits) {
  for_each_line(gpu.queue, rows_of(task), [=] __device__(const Line& row) {
    const int64_t label = label_of(task, row);
    if (label == kNoLabel) return write_zeros(row, 0, dlogits);
    const float maximum = normalizers[2 * row.index];
    const float log_sum = normalizers[2 * row.index + 1];
    const float dloss = dlosses[row.index];
    row.for_each_pack(0, row.extent, [&](Slice slice, int64_t position) {
      const Pack<float> logits = load(task.logits, slice);
      const auto gradient = [&](int lane) {
        const float probability = expf((logits.lanes[lane] - maximum) - log_sum);
        return (position + lane == label ? probability - 1 : probability) * dloss;
      };
      store(dlogits, slice, generate(gradient));
    });
  });
}

void count_hits(const Gpu& gpu, const Classification& task, float* hits, FaultSink sink) {
  for_each_line(gpu.queue, rows_of(task), [=] __device__(const Line& row) {
    const int64_t label = label_of(task, row);
    const int64_t guess = row.argmax(task.logits, label == kNoLabel ? 0 : row.extent);
    if (!row.leads()) return;
    hits[row.index] = guess == label ? 1 : 0;
    if (label == kNoLabel) report_if_bad(task, row.index, sink);
  });
}

const auto kClassificationKernels = Registrar(BackendKind::cuda)
                                        .add<softmax>(kernel::softmax)
                                        .add<softmax_gradient>(kernel::softmax_gradient)
                                        .add<zero_padding>(kernel::zero_padding)
                                        .add<check_lengths>(kernel::check_lengths)
                                        .add<cross_entropy>(kernel::cross_entropy)
                                        .add<cross_entropy_gradient>(kernel::cross_entropy_gradient)
                                        .add<count_hits>(kernel::count_hits);

}  // namespace
}  // namespace hr::cuda
