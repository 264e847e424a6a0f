// Losses over classes, and the masks of the sequences that they score.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// Items seen as (batch, steps, per_step), of which sequence b has lengths[b] valid steps. Without
// lengths, all items are valid. Any length is safe to use: check_lengths reports the bad ones.
struct SequenceMask {
  const int64_t* lengths = nullptr;
  int64_t steps = 1;
  int64_t per_step = 1;
  int64_t per_length = 1;  // Neighbouring sequences that share a length, as attention's heads do.
};

// Rows of class scores with one label each. A padded row may hold anything, and its results are
// zero. A label outside [0, classes) is a fault, and its row is treated as padding.
struct Classification {
  const float* logits = nullptr;    // (rows, classes)
  const int64_t* labels = nullptr;  // (rows)
  int64_t rows = 0;
  int64_t classes = 0;
  SequenceMask mask;
};

HR_PORTABLE bool is_valid(const SequenceMask& mask, int64_t item) {
  if (mask.lengths == nullptr) return true;
  const int64_t step = item / mask.per_step;
  return step % mask.steps < mask.lengths[step / (mask.steps * mask.per_length)];
}

namespace kernel {

// Reports a length outside [0, steps].
inline constinit Kernel<void(const int64_t* lengths, int64_t batch, int64_t steps, FaultSink sink)>
    check_lengths{"check_lengths"};

// y = x on valid items, and 0 on padding.
inline constinit Kernel<void(const SequenceMask& mask, Input x, Output y, int64_t count)>
    zero_padding{"zero_padding"};

// *y = per_step * the sum of the lengths, each clamped to [0, steps].
inline constinit Kernel<void(const SequenceMask& mask, int64_t batch, Output y)> count_valid{
    "count_valid"};

// losses (rows) = -log softmax(row)[label]. `normalizers` (rows, 2) keeps, for the gradient, each
// row's maximum and log(sum(exp(row - maximum))).
inline constinit Kernel<void(const Classification& task, Output losses, float* normalizers,
                             FaultSink sink)>
    cross_entropy{"cross_entropy"};

// dlogits (rows, classes) = (softmax(row) - one_hot(label)) * dlosses[row].
inline constinit Kernel<void(const Classification& task, const float* normalizers, Input dlosses,
                             Output dlogits)>
    cross_entropy_gradient{"cross_entropy_gradient"};

// hits (rows) = 1 where the row's argmax is its label, else 0.
inline constinit Kernel<void(const Classification& task, Output hits, FaultSink sink)> count_hits{
    "count_hits"};

}  // namespace kernel

}  // namespace hr
