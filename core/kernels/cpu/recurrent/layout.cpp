#include "kernels/cpu/recurrent/layout.hpp"

#include <numeric>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "tensor/storage.hpp"

namespace hr::cpu {

Schedule::Schedule(const Recurrence& layer) : sequences_(layer.batch), first_rows_{0} {
  const auto length = [&](int64_t sequence) {
    return layer.lengths != nullptr ? clamp_length(layer.lengths[sequence], layer.steps)
                                    : layer.steps;
  };
  std::iota(sequences_.begin(), sequences_.end(), 0);
  std::ranges::sort(sequences_, {},
                    [&](int64_t sequence) { return std::pair(-length(sequence), sequence); });
  places_.reserve(layer.batch * layer.steps);
  for (int64_t step = 0; step < layer.steps && layer.batch > 0; ++step) {
    for (const int64_t sequence : sequences_) {
      if (step < length(sequence)) {
        places_.push_back(row_at_step(layer, sequence, length(sequence), step));
      } else {
        padding_.push_back(layer.batch_first ? sequence * layer.steps + step
                                             : step * layer.batch + sequence);
      }
    }
    if (std::ssize(places_) > rows()) first_rows_.push_back(std::ssize(places_));
  }
}

void Schedule::zero_padding(float* tensor, int64_t width) const {
  parallel_ranges(std::ssize(padding_), grain_for(width), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index)
      std::fill_n(tensor + padding_[index] * width, width, 0.0F);
  });
}

StepTasks::StepTasks(const Recurrence& layer)
    : hidden_(layer.hidden),
      lanes_(simd().lanes),
      groups_(divide_up(hidden_, simd().tile_columns)) {
  // A thread must have this many multiplications a step to be worth a barrier. One row is bound by
  // the cache, and takes as long as four.
  constexpr double kWorkPerThread = 1 << 16;
  const double work = static_cast<double>(gate_count(layer.cell) * hidden_ * hidden_) *
                      static_cast<double>(std::max<int64_t>(layer.batch, 4));
  threads_ = static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, thread_count()));
  const bool balanced = groups_ % threads_ == 0 || groups_ >= 4 * threads_;
  const int64_t most_parts = std::max<int64_t>(layer.batch / (2 * simd().tile_rows), 1);
  row_parts_ = balanced ? 1 : std::min(threads_ / std::gcd(groups_, threads_), most_parts);
}

Interval StepTasks::units(int64_t group) const {
  const Interval vectors = Interval{0, divide_up(hidden_, lanes_)}.part(group, groups_);
  return {vectors.begin * lanes_, std::min(vectors.end * lanes_, hidden_)};
}

Rows<float> RowStore::take(int64_t rows, int64_t stride) {
  const auto block =
      host_device().allocate(checked_multiply(checked_multiply(rows, stride), sizeof(float)));
  blocks_.push_back(block);
  return {reinterpret_cast<float*>(block->data()), stride};
}

}  // namespace hr::cpu
