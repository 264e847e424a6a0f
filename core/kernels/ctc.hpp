// The forward-backward algorithm of connectionist temporal classification (Graves et al., 2006).
// The back ends share all of its arithmetic, and differ only in how they loop.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// Any lengths and targets are safe to use: the checks report the bad ones. No padding is read.
struct Ctc {
  const float* log_probs = nullptr;         // (batch, steps, classes)
  const int64_t* targets = nullptr;         // (batch, labels)
  const int64_t* input_lengths = nullptr;   // (batch), or null for all the steps.
  const int64_t* target_lengths = nullptr;  // (batch), or null for all the labels.
  int64_t batch = 0;
  int64_t steps = 0;
  int64_t classes = 0;
  int64_t labels = 0;
  int64_t blank = 0;
};

// mantissa * 2^exponent, with a whole exponent. A path's probability underflows even a double, and
// the usual remedy of adding logarithms costs three exp and a log for each sum, and loses digits as
// the logarithms grow. This form has their range, and keeps a float's relative precision.
struct WideFloat {
  float mantissa = 0;
  float exponent = -INFINITY;
};

// For a whole n. It is 0 for NaN, and for a power so small that it would only breed subnormals.
HR_PORTABLE float power_of_two(float n) {
  const int32_t bits = n > -60 ? (static_cast<int32_t>(n < 60 ? n : 60) + 127) << 23 : 0;
  float power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

HR_PORTABLE WideFloat wide_exp(float logarithm) {
  const float exponent = logarithm * 1.44269504F;
  if (exponent == -INFINITY) return {};
  const float whole = floorf(exponent);
  return {exp2f(exponent - whole), whole};
}

HR_PORTABLE float wide_log(WideFloat x) {
  return static_cast<float>((double{x.exponent} + log2(double{x.mantissa})) * 0.6931471805599453);
}

// x / 2^exponent, as a float.
HR_PORTABLE float relative_to(WideFloat x, float exponent) {
  return x.mantissa * power_of_two(x.exponent - exponent);
}

HR_PORTABLE WideFloat wide_sum(WideFloat a, WideFloat b) {
  const float top = a.exponent > b.exponent ? a.exponent : b.exponent;
  return {relative_to(a, top) + relative_to(b, top), top};
}

// Its mantissa is brought back to [1, 2), unless it is 0 or NaN.
HR_PORTABLE WideFloat wide_product(WideFloat a, WideFloat b) {
  const float product = a.mantissa * b.mantissa;
  int32_t bits;
  memcpy(&bits, &product, sizeof bits);
  const auto excess = static_cast<float>((bits >> 23 & 255) - 127);
  return {product * power_of_two(-excess), a.exponent + b.exponent + excess};
}

// Rows of the forward variables are this far apart, whatever their target's length.
HR_PORTABLE int64_t most_states(const Ctc& task) { return 2 * task.labels + 1; }

HR_PORTABLE int64_t length_or_all(const int64_t* lengths, int64_t sequence, int64_t all) {
  return lengths != nullptr ? clamp_length(lengths[sequence], all) : all;
}

// `index` is into all the targets.
HR_PORTABLE bool is_bad_target(const Ctc& task, int64_t index) {
  const int64_t length = length_or_all(task.target_lengths, index / task.labels, task.labels);
  if (index % task.labels >= length) return false;
  const int64_t label = task.targets[index];
  return label < 0 || label >= task.classes || label == task.blank;
}

// The alignments of one sequence. Its states are the labels, with a blank before, between and after
// them. At each step a path stays, moves on by one, or skips the blank between unequal labels.
struct CtcLattice {
  const float* log_probs;  // (steps, classes)
  const int64_t* target;
  int64_t steps;
  int64_t states;
  int64_t classes;
  int64_t blank;
  // Where it lies in an array of (batch, steps, most_states).
  int64_t first_state;
  int64_t step_stride;
};

HR_PORTABLE CtcLattice lattice_of(const Ctc& task, int64_t sequence) {
  return {.log_probs = task.log_probs + sequence * task.steps * task.classes,
          .target = task.targets + sequence * task.labels,
          .steps = length_or_all(task.input_lengths, sequence, task.steps),
          .states = 2 * length_or_all(task.target_lengths, sequence, task.labels) + 1,
          .classes = task.classes,
          .blank = task.blank,
          .first_state = sequence * task.steps * most_states(task),
          .step_stride = most_states(task)};
}

HR_PORTABLE int64_t class_of(const CtcLattice& lattice, int64_t state) {
  if ((state & 1) == 0) return lattice.blank;
  const int64_t label = lattice.target[state >> 1];
  return label >= 0 && label < lattice.classes ? label : lattice.blank;
}

HR_PORTABLE WideFloat emission(const CtcLattice& lattice, int64_t step, int64_t state) {
  return wide_exp(lattice.log_probs[step * lattice.classes + class_of(lattice, state)]);
}

// One step's part of an array of (batch, steps, most_states). Null before the first step.
template <class Element>
HR_PORTABLE Element* states_at(const CtcLattice& lattice, int64_t step, Element* all) {
  return step >= 0 ? all + lattice.first_state + step * lattice.step_stride : nullptr;
}

// The probability of the paths that come to `state` from the step `from`, or that begin there if
// that is null. `Way` is 1 forward in time, and -1 backward.
template <int Way>
HR_PORTABLE WideFloat arriving(const CtcLattice& lattice, const WideFloat* from, int64_t state) {
  const int64_t behind = Way > 0 ? state : lattice.states - 1 - state;
  if (from == nullptr) return behind < 2 ? WideFloat{1, 0} : WideFloat{};
  if (behind == 0) return from[state];
  const WideFloat nearest = wide_sum(from[state], from[state - Way]);
  if ((state & 1) == 0 || behind == 1) return nearest;
  const int64_t* const label = lattice.target + (state >> 1);
  return label[0] != label[-Way] ? wide_sum(nearest, from[state - Way - Way]) : nearest;
}

// Of all complete paths, which are those that one more step would bring to the last blank.
HR_PORTABLE WideFloat likelihood_of(const CtcLattice& lattice, const WideFloat* alphas) {
  return arriving<1>(lattice, states_at(lattice, lattice.steps - 1, alphas), lattice.states - 1);
}

// The paths through a state, on a scale at which those of one step sum to between 1 and 4.
HR_PORTABLE float occupancy(WideFloat alpha, WideFloat beta, WideFloat likelihood) {
  return relative_to({alpha.mantissa * beta.mantissa, alpha.exponent + beta.exponent},
                     likelihood.exponent);
}

// Gives each class its states' share of -dloss, in one step's `gradient` (classes) of zeros.
HR_PORTABLE void share_out(const CtcLattice& lattice, const float* occupancies, float dloss,
                           float* gradient) {
  float blanks = occupancies[0];
  float labels = 0;
  for (int64_t state = 1; state < lattice.states; state += 2) {
    labels += occupancies[state];
    blanks += occupancies[state + 1];
  }
  if (blanks + labels == 0) return;  // No path spells the target.
  const float scale = -dloss / (blanks + labels);
  gradient[lattice.blank] = blanks * scale;
  for (int64_t state = 1; state < lattice.states; state += 2)
    gradient[class_of(lattice, state)] += occupancies[state] * scale;
}

namespace kernel {

// Reports the first bad target: to `blanks` if it is the blank, and else to `labels`.
inline constinit Kernel<void(const Ctc& task, FaultSink labels, FaultSink blanks)>
    check_ctc_targets{"check_ctc_targets"};

// losses (batch) = -log(likelihood). `alphas` (batch, steps, most_states) of WideFloat keeps, for
// the gradient, the probability of the paths up to each state. Its padding is not written.
inline constinit Kernel<void(const Ctc& task, Output losses, float* alphas)> ctc_forward{
    "ctc_forward"};

// dlog_probs (batch, steps, classes), which is zero on padding and for an infinite loss.
inline constinit Kernel<void(const Ctc& task, const float* alphas, Input dlosses,
                             Output dlog_probs)>
    ctc_backward{"ctc_backward"};

}  // namespace kernel

}  // namespace hr
