#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/bundles.hpp"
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

bool counts(const Classification& task, int64_t row) {
  return is_valid(task.mask, row) && is_class(task, row);
}

// Calls together(bundle) on each bundle in which any row counts, and then each(row, counts) on all
// the rows.
template <class Together, class Each>
void for_each_row(const Classification& task, Together together, Each each) {
  for_each_bundle({task.rows, task.classes}, [&](const Bundle& bundle) {
    const int64_t end = bundle.index + bundle.lines.width;
    int64_t first = bundle.index;
    while (first < end && !counts(task, first)) ++first;
    if (first < end) together(bundle);
    for (int64_t row = bundle.index; row < end; ++row) each(row, counts(task, row));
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
  const auto normalize = [&](const Bundle& bundle) {
    Bundle::Tile tile;
    simd().normalizers(bundle.lines, bundle.read(task.logits, tile),
                       normalizers + 2 * bundle.index);
  };
  for_each_row(task, normalize, [&](int64_t row, bool counted) {
    float* normalizer = normalizers + 2 * row;
    const float* logits = task.logits + row * task.classes;
    if (!counted) std::fill_n(normalizer, 2, 0.0F);
    losses[row] = counted ? normalizer[0] - logits[task.labels[row]] + normalizer[1] : 0;
  });
}

void cross_entropy_gradient(const Classification& task, const float* normalizers,
                            const float* dlosses, float* dlogits) {
  const auto softmax = [&](const Bundle& bundle) {
    bundle.write(dlogits, [&](float* elements) {
      Bundle::Tile tile;
      simd().scaled_softmax(bundle.lines, bundle.read(task.logits, tile),
                            normalizers + 2 * bundle.index, dlosses + bundle.index, elements);
    });
  };
  for_each_row(task, softmax, [&](int64_t row, bool counted) {
    float* gradient = dlogits + row * task.classes;
    if (counted) {
      gradient[task.labels[row]] -= dlosses[row];
    } else {
      std::fill_n(gradient, task.classes, 0.0F);
    }
  });
}

void count_hits(const Classification& task, float* hits, FaultSink sink) {
  check_labels(task, sink);
  const auto score = [&](int64_t row, bool counted) {
    const float* logits = task.logits + row * task.classes;
    hits[row] = counted && position_of_largest(logits, task.classes, 1) == task.labels[row] ? 1 : 0;
  };
  for_each_row(task, [](const Bundle& /*bundle*/) {}, score);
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
