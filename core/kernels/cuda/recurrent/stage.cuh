// What the recurrent kernels share: the order of their rows, and the form in which a cell is given.
//
// Workspaces are in step order: row `step * batch + sequence`, where a reversed sequence's step 0
// is its last. So a step's rows are adjacent whatever the layout and the lengths. Rows past a
// sequence's end hold zeros wherever a product reads them.
//
// A step is one or two stages. A stage is a product with the recurrent weights, and then arithmetic
// on each unit of each sequence. For a `Pass` that holds the pointers, it is a type with
//   kSums                            how many of the product's results a unit takes
//   product(pass, step)              a StepProduct
//   fetch(pass, spot)                loads the rest of what the unit needs, and uses none of it, so
//                                    that the loads can be in flight during the product
//   finish(pass, spot, fetched, sums)
// sweep.cuh runs stages, on either path.
#pragma once

#include <cstdint>

#include "kernels/cuda/simt/pack.cuh"
#include "kernels/recurrence.hpp"
#include "kernels/types.hpp"

namespace hr::cuda {

// Going forward, sum g of a unit takes row g * hidden + unit of `weights`. Going backward, the one
// sum takes column `unit` of their first `depth` rows.
struct StepProduct {
  // (batch, depth), or null for zeros. Each row is whole, aligned packs, and ends in finite values.
  const float* operand;
  int64_t row_stride;
  int64_t depth;
  const float* weights;  // With rows of `hidden`.
};

template <int Count>
struct Sums {
  float of[Count];
};

// One step of one sequence.
struct Visit {
  int64_t step;
  int64_t sequence;
  int64_t length;

  __device__ Visit(const Recurrence& layer, int64_t at_step, int64_t of_sequence)
      : step(at_step),
        sequence(of_sequence),
        length(layer.lengths == nullptr ? layer.steps
                                        : clamp_length(layer.lengths[sequence], layer.steps)) {}

  __device__ bool is_padding() const { return step >= length; }
  __device__ bool has_next() const { return step + 1 < length; }

  // Its row of x and of y. The steps past the end take the padding's rows, each once.
  __device__ int64_t outer_row(const Recurrence& layer) const {
    if (!is_padding()) return row_at_step(layer, sequence, length, step);
    return layer.batch_first ? sequence * layer.steps + step : step * layer.batch + sequence;
  }
};

// One unit at such a step.
struct Spot : Visit {
  int64_t unit;

  __device__ Spot(const Recurrence& layer, int64_t at_step, int64_t of_sequence, int64_t of_unit)
      : Visit(layer, at_step, of_sequence), unit(of_unit) {}

  // Its element of a (batch, hidden) state, and of y.
  __device__ int64_t in_state(const Recurrence& layer) const {
    return sequence * layer.hidden + unit;
  }
  __device__ int64_t in_y(const Recurrence& layer) const {
    return outer_row(layer) * layer.hidden + unit;
  }
};

// Rows in step order.
struct StepRows {
  float* data = nullptr;
  int64_t row_stride = 0;
  int64_t step_stride = 0;
  int64_t first_step = 0;
  int64_t step_mask = -1;  // 1 keeps only the latest two steps.

  __host__ __device__ float* at(int64_t step) const {
    return data + ((step - first_step) & step_mask) * step_stride;
  }

  // The spot's element, `offset` columns further on.
  __device__ float& operator()(const Spot& spot, int64_t offset = 0) const {
    return at(spot.step)[spot.sequence * row_stride + spot.unit + offset];
  }
};

inline int64_t in_whole_packs(int64_t floats) { return runs_of(kPackSize, floats) * kPackSize; }

// What the forward pass leaves for the backward pass.
struct Tape {
  StepRows gates;  // (gates * hidden): W_ih x, which a step replaces with the gates, or with h'.
  StepRows h;      // Before the step.
  StepRows extra;  // By cell: c before the step, s_n, or r h. A plain cell has none.
};

// The tape within RecurrenceResults::saved, whose spare floats let it start on a cache line.
inline Tape tape_in(const float* saved, const Recurrence& layer) {
  constexpr uintptr_t kLine = 128;
  const uintptr_t gap = -reinterpret_cast<uintptr_t>(saved) % kLine / sizeof(float);
  float* next = const_cast<float*>(saved) + gap;
  const auto take = [&](int64_t width) {
    const StepRows plane{next, width, layer.batch * width};
    next += layer.steps * plane.step_stride;
    return plane;
  };
  Tape tape;
  tape.h = take(in_whole_packs(layer.hidden));
  if (gate_count(layer.cell) > 1) tape.extra = take(in_whole_packs(layer.hidden));
  tape.gates = take(gate_count(layer.cell) * layer.hidden);
  return tape;
}

// Whether x and y are in step order as they are.
inline bool is_in_step_order(const Recurrence& layer) {
  if (layer.lengths != nullptr) return false;
  return layer.steps == 1 || (!layer.reverse && (!layer.batch_first || layer.batch == 1));
}

struct StepRange {
  int64_t first;
  int64_t count;
};

// These copy rows of `features` floats into step order and out of it. Padding is not read, and is
// written as zeros. In forward.cu.
void gather_steps(Queue queue, const Recurrence& layer, StepRange steps, float* ordered_x);
void scatter_steps(Queue queue, const Recurrence& layer, const float* ordered_dx, float* dx);

__device__ inline float value_or_zero(const float* values, int64_t index) {
  return values == nullptr ? 0 : values[index];
}

}  // namespace hr::cuda
