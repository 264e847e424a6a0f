// Scaled dot-product attention and its gradient. No back end holds all the scores at once.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

inline constexpr int kMaxHeadAxes = 6;

// A matrix for each head, where it lies. Strides are in elements, and none is negative.
struct HeadMatrices {
  Input data;
  int64_t row_stride = 0;
  int64_t stride[kMaxHeadAxes] = {};   // From one matrix to the next, along Attention::extent.
  int64_t sharing[kMaxHeadAxes] = {};  // How many neighbours along that axis have the same one.
};

// A head is one position in all the leading axes, the batch included. Any size may be zero.
struct Attention {
  int rank = 0;
  int64_t extent[kMaxHeadAxes] = {};
  int64_t heads = 0;  // The product of the extents.
  int64_t queries = 0;
  int64_t steps = 0;
  int64_t features = 0;
  int64_t value_features = 0;

  // The rows of these three are contiguous, and do not overlap.
  HeadMatrices query;  // (queries, features)
  HeadMatrices key;    // (steps, features)
  HeadMatrices value;  // (steps, value_features)

  HeadMatrices mask;             // (queries, steps) of bool or float32. Its data may be null.
  int64_t mask_step_stride = 0;  // 0 or 1.

  // Either may be null. Any number in them is safe.
  const int64_t* lengths = nullptr;
  const int64_t* causal_offsets = nullptr;
  int64_t heads_per_length = 1;
  int64_t heads_per_offset = 1;

  bool causal = false;
  float scale = 1;
  float softcap = 0;  // None, if it is 0.

  // As kernel::dropout would do it on the weights, of shape (heads, queries, steps).
  float dropout = 0;
  const uint64_t* random_key = nullptr;
  uint64_t random_stream = 0;

  // Results and gradients are (heads / interleaved, rows, interleaved, columns).
  int64_t interleaved = 1;
};

// Gradients are given for each head, also of an operand that heads share.
struct AttentionGradient {
  Input y;
  const float* normalizers = nullptr;
  Input dy;
  Output dquery;
  Output dkey;
  Output dvalue;
  float* dmask = nullptr;  // (heads, queries, steps), or null.
};

HR_PORTABLE int64_t offset_of(const Attention& attention, const HeadMatrices& matrices,
                              int64_t head) {
  int64_t offset = 0;
  for (int axis = attention.rank - 1; axis >= 0 && head != 0; --axis) {
    offset += head % attention.extent[axis] / matrices.sharing[axis] * matrices.stride[axis];
    head /= attention.extent[axis];
  }
  return offset;
}

// Of a head's matrix in a result or a gradient. Its rows are `interleaved * columns` apart.
HR_PORTABLE int64_t result_offset(const Attention& attention, int64_t head, int64_t rows,
                                  int64_t columns) {
  const int64_t inner = head % attention.interleaved;
  return ((head - inner) * rows + inner) * columns;
}

// What a head's queries see. Query i sees the steps below steps_seen(i), unless the mask hides
// them.
struct Visibility {
  int64_t length;         // The steps past it are never read.
  int64_t causal_offset;  // If attention is not causal, so large that it hides nothing.
  int64_t mask_offset;
};

HR_PORTABLE Visibility visibility_of(const Attention& attention, int64_t head) {
  Visibility seen{attention.steps, attention.causal ? 0 : attention.steps, 0};
  if (attention.lengths != nullptr) {
    seen.length = clamp_length(attention.lengths[head / attention.heads_per_length], seen.length);
  }
  if (attention.causal_offsets != nullptr) {
    const int64_t offset = attention.causal_offsets[head / attention.heads_per_offset];
    seen.causal_offset = offset < -attention.queries ? -attention.queries : offset;
    if (offset > attention.steps) seen.causal_offset = attention.steps;
  }
  if (attention.mask.data.address != nullptr) {
    seen.mask_offset = offset_of(attention, attention.mask, head);
  }
  return seen;
}

HR_PORTABLE int64_t steps_seen(const Visibility& seen, int64_t query) {
  return clamp_length(query + seen.causal_offset + 1, seen.length);
}

// What the mask adds to a score.
HR_PORTABLE float bias_at(const Attention& attention, const Visibility& seen, int64_t query,
                          int64_t step) {
  const std::byte* const mask = attention.mask.data.address;
  if (mask == nullptr) return 0;
  const int64_t index =
      seen.mask_offset + query * attention.mask.row_stride + step * attention.mask_step_stride;
  if (attention.mask.data.dtype == DType::float32) {
    return reinterpret_cast<const float*>(mask)[index];
  }
  return mask[index] != std::byte{} ? 0.0F : -INFINITY;
}

// What turns a query's exp(score - maximum) into weights, given their sum. It is 0 just if the
// query sees nothing. If it sees only scores of minus infinity, it is NaN, as their softmax is.
HR_PORTABLE float weight_factor(const Attention& attention, const Visibility& seen, int64_t query,
                                float sum) {
  if (sum > 0) return 1 / sum;
  for (int64_t step = 0; step < steps_seen(seen, query); ++step) {
    if (bias_at(attention, seen, query, step) != -INFINITY) return NAN;
  }
  return 0;
}

namespace kernel {

// `normalizers` (heads, 2, queries) may be null. They keep, for the gradient, each query's largest
// score and its weight_factor. One log-sum-exp would lose the sum beside a mask of -3.4e38.
inline constinit Kernel<void(const Attention& attention, Output y, float* normalizers)> attention{
    "attention"};

inline constinit Kernel<void(const Attention& attention, const AttentionGradient& gradient)>
    attention_gradient{"attention_gradient"};

}  // namespace kernel

}  // namespace hr
