#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/losses.hpp"

namespace hr::cpu {
namespace {

bool is_class(const Classification& task, int64_t row) {
  return task.labels[row] >= 0 && task.labels[row] < task.classes;
}

void check_labels(const Classification& task, FaultSink sink) {
  for (int64_t row = 0; row < task.rows; ++row) {
    if (is_valid(task.mask, row) && !is_class(task, row))
      report(sink, task.labels[row], task.classes - 1);
  }
}

// Calls body(row, logits, label) on the rows that count, and zeroes the others' `width` results.
template <class Body>
void for_each_row(const Classification& task, float* results, int64_t width, Body body) {
  constexpr int64_t kRowOverhead = 64;
  parallel_ranges(task.rows, grain_for(task.classes + kRowOverhead),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; ++row) {
                      if (is_valid(task.mask, row) && is_class(task, row)) {
                        body(row, task.logits + row * task.classes, task.labels[row]);
                      } else {
                        std::fill_n(results + row * width, width, 0.0F);
                      }
                    }
                  });
}

void check_lengths(const int64_t* lengths, int64_t batch, int64_t steps, FaultSink sink) {
  for (const int64_t length : std::span(lengths, batch)) {
    if (length != clamp_length(length, steps)) report(sink, length, steps);
  }
}

void zero_padding(const SequenceMask& mask, const float* x, float* y, int64_t count) {
  if (count == 0) return;
  const int64_t size = mask.per_step;
  parallel_ranges(count / size, grain_for(size), [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * size; first < end * size; first += size) {
      if (is_valid(mask, first)) {
        std::copy_n(x + first, size, y + first);
      } else {
        std::fill_n(y + first, size, 0.0F);
      }
    }
  });
}

void count_valid(const SequenceMask& mask, int64_t batch, float* y) {
  int64_t steps = 0;
  for (const int64_t length : std::span(mask.lengths, batch))
    steps += clamp_length(length, mask.steps);
  *y = static_cast<float>(steps * mask.per_step);
}

void cross_entropy(const Classification& task, float* losses, float* normalizers, FaultSink sink) {
  check_labels(task, sink);
  std::fill_n(normalizers, 2 * task.rows, 0.0F);
  for_each_row(task, losses, 1, [&](int64_t row, const float* logits, int64_t label) {
    float* normalizer = normalizers + 2 * row;
    simd().normalizer(logits, task.classes, normalizer);
    losses[row] = normalizer[0] - logits[label] + normalizer[1];
  });
}

void cross_entropy_gradient(const Classification& task, const float* normalizers,
                            const float* dlosses, float* dlogits) {
  for_each_row(task, dlogits, task.classes, [&](int64_t row, const float* logits, int64_t label) {
    float* gradient = dlogits + row * task.classes;
    simd().scaled_softmax(logits, task.classes, normalizers + 2 * row, dlosses[row], gradient);
    gradient[label] -= dlosses[row];
  });
}

void count_hits(const Classification& task, float* hits, FaultSink sink) {
  check_labels(task, sink);
  for_each_row(task, hits, 1, [&](int64_t row, const float* logits, int64_t label) {
    hits[row] = position_of_largest(logits, task.classes, 1) == label ? 1 : 0;
  });
}

const auto kLossesKernels = Registrar(BackendKind::cpu)
                                .add<check_lengths>(kernel::check_lengths)
                                .add<zero_padding>(kernel::zero_padding)
                                .add<count_valid>(kernel::count_valid)
                                .add<cross_entropy>(kernel::cross_entropy)
                                .add<cross_entropy_gradient>(kernel::cross_entropy_gradient)
                                .add<count_hits>(kernel::count_hits);

}  // namespace
}  // namespace hr::cpu
