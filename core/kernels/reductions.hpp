// The kernels that work along one axis.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.hpp"
#include "kernels/functions.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

enum class Reduction : uint8_t { sum, max, min, product, count };

// Softmax along `axis`. With lengths, the outer index o belongs to sequence o / outer_per_length,
// and positions past its length are never read and are written as zero.
struct Softmax {
  Axis axis;
  bool logarithm = false;
  const int64_t* lengths = nullptr;
  int64_t outer_per_length = 1;
};

HR_PORTABLE float reduction_start(Reduction kind) {
  if (kind == Reduction::product) return 1;
  return kind == Reduction::sum ? 0.0F : (kind == Reduction::max ? -INFINITY : INFINITY);
}

template <class Real>
HR_PORTABLE Real reduction_step(Reduction kind, Real a, Real b) {
  if (kind == Reduction::sum) return a + b;
  if (kind == Reduction::product) return a * b;
  return kind == Reduction::max ? larger_or_nan(a, b) : smaller_or_nan(a, b);
}

// Whether `candidate`, coming later, takes the place of `best` in an argmax.
HR_PORTABLE bool beats(float candidate, float best) {
  return candidate > best || (candidate != candidate && best == best);
}

// How many positions along the axis take part, for one outer index.
HR_PORTABLE int64_t softmax_length(const Softmax& softmax, int64_t outer) {
  const int64_t length = softmax.axis.extent;
  if (softmax.lengths == nullptr) return length;
  return clamp_length(softmax.lengths[outer / softmax.outer_per_length], length);
}

// A softmax's gradient is softmax_slope, given the line's total of softmax_term, or of dy for the
// logarithm. A line that is masked whole has NaN for y. If nothing reads it, so that its dy is
// zero, its gradient is zero too.
template <class Math, class Real>
HR_PORTABLE Real softmax_term(Real y, Real dy) {
  return dy == Math::splat(0) ? dy : y * dy;
}

template <class Math, class Real>
HR_PORTABLE Real softmax_slope(bool logarithm, Real y, Real dy, Real total) {
  const Real zero = Math::splat(0);
  if (logarithm) return total == zero ? dy : dy - Math::exp(y) * total;
  const Real excess = dy - total;
  return excess == zero ? zero : y * excess;
}

namespace kernel {

// y (outer, inner) = scale * the reduction. max and min propagate NaN, and need an extent.
inline constinit Kernel<void(Reduction reduction, Axis axis, Input x, Output y, float scale)>
    reduce{"reduce"};

// y (outer, inner) is the first position of the largest value, NaN counting as largest.
inline constinit Kernel<void(Axis axis, Input x, int64_t* y)> argmax{"argmax"};

inline constinit Kernel<void(const Softmax& softmax, Input x, Output y)> softmax{"softmax"};
inline constinit Kernel<void(const Softmax& softmax, Input y, Input dy, Output dx)>
    softmax_gradient{"softmax_gradient"};

}  // namespace kernel

}  // namespace hr
