// The forward-backward algorithm of connectionist temporal classification (Graves et al., 2006).
// `Math` and `Real` are as in functions.hpp.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <type_traits>

#include "base/portable.hpp"
#include "kernels/functions.hpp"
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
// Zero has an exponent of minus infinity, whatever its mantissa.
template <class Real>
struct Wide {
  Real mantissa;
  Real exponent;
};

// int32_t, or a vector of them.
template <class Real>
using BitsOf = std::conditional_t<std::is_same_v<Real, float>, int32_t, decltype(Real{} < Real{})>;

template <class To, class From>
HR_PORTABLE To with_bits_of(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// For a whole n up to 127. It is 0 for NaN, and where it would be subnormal.
template <class Real>
HR_PORTABLE Real power_of_two(Real n) {
  // Adding 2^23 leaves an integer in the low bits.
  const Real biased = (n > -127.0F ? n + 127.0F : Real{}) + 0x1p23F;
  return with_bits_of<Real>((with_bits_of<BitsOf<Real>>(biased) & 255) << 23);
}

// floor(log2(x)), for a normal x.
template <class Real>
HR_PORTABLE Real exponent_of(Real x) {
  const BitsOf<Real> biased = with_bits_of<BitsOf<Real>>(x) >> 23 & 255;
  return with_bits_of<Real>(biased | with_bits_of<int32_t>(0x1p23F)) - (0x1p23F + 127);
}

template <class Math, class Real>
HR_PORTABLE Wide<Real> wide_exp(Real logarithm) {
  const Real exponent = logarithm * std::numbers::log2e_v<float>;
  const Real whole = integer_below<Math>(exponent);
  const Real mantissa = Math::exp((exponent - whole) * std::numbers::ln2_v<float>);
  return {exponent < -0x1p22F ? Math::splat(1) : mantissa, whole};  // Down there, no digit is left.
}

HR_PORTABLE float negative_log(Wide<float> x) {
  return static_cast<float>(0 - (x.exponent + log2(double{x.mantissa})) * std::numbers::ln2);
}

template <class Real>
HR_PORTABLE Wide<Real> wide_sum(Wide<Real> a, Wide<Real> b) {
  const Real top = a.exponent > b.exponent ? a.exponent : b.exponent;
  return {a.mantissa * power_of_two(a.exponent - top) + b.mantissa * power_of_two(b.exponent - top),
          top};
}

// Its mantissa is brought back to [1, 2), unless it is 0 or NaN.
template <class Real>
HR_PORTABLE Wide<Real> wide_product(Wide<Real> a, Wide<Real> b) {
  const Real product = a.mantissa * b.mantissa;
  const Real excess = exponent_of(product);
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
  int64_t first_state;  // This and the next are for offset_of.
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

// Whether a path may come to `state` from two states before it.
HR_PORTABLE bool can_skip_to(const CtcLattice& lattice, int64_t state) {
  return (state & 1) != 0 && state > 1 && state < lattice.states &&
         lattice.target[state >> 1] != lattice.target[(state >> 1) - 1];
}

// Where a step's states begin in an array of (batch, steps, most_states).
HR_PORTABLE int64_t offset_of(const CtcLattice& lattice, int64_t step) {
  return lattice.first_state + step * lattice.step_stride;
}

// The paths through a state, from those up to it and those after it. `scale` is the exponent of the
// likelihood, so those of one step sum to between 1 and 4.
template <class Real>
HR_PORTABLE Real occupancy(Wide<Real> alpha, Wide<Real> beta, float scale) {
  const Real exponent = alpha.exponent + beta.exponent - scale;
  // A tiny share would only breed subnormals. A huge one comes from exponents too large to be
  // exact.
  const Real power = exponent * exponent < 3600.0F ? power_of_two(exponent) : Real{};
  return alpha.mantissa * beta.mantissa * power;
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

// losses (batch) = -log(likelihood). For the gradient, `alphas` (batch, steps, 2 * most_states)
// keeps the probability of the paths up to each state. The order within a step is the back end's
// own.
inline constinit Kernel<void(const Ctc& task, Output losses, float* alphas)> ctc_forward{
    "ctc_forward"};

// dlog_probs (batch, steps, classes), which is zero on padding and for an infinite loss.
inline constinit Kernel<void(const Ctc& task, const float* alphas, Input dlosses,
                             Output dlog_probs)>
    ctc_backward{"ctc_backward"};

}  // namespace kernel

}  // namespace hr
