// The arithmetic of single elements, written once for every back end. `Math` supplies the type
// Real (a float on a GPU, a SIMD vector on a CPU) and splat, exp, expm1, log, log1p, sqrt, tanh,
// erfc and pow on it.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/portable.hpp"
#include "kernels/types.hpp"

namespace hr {

template <auto Value>
using Constant = std::integral_constant<decltype(Value), Value>;

// Calls `visitor` with the kind as a compile-time constant, so that loops hold no switch.
template <class Visitor>
static inline void visit_kind(Unary kind, Visitor&& visitor) {
  switch (kind) {
    case Unary::identity: return visitor(Constant<Unary::identity>{});
    case Unary::relu: return visitor(Constant<Unary::relu>{});
    case Unary::leaky_relu: return visitor(Constant<Unary::leaky_relu>{});
    case Unary::elu: return visitor(Constant<Unary::elu>{});
    case Unary::gelu: return visitor(Constant<Unary::gelu>{});
    case Unary::silu: return visitor(Constant<Unary::silu>{});
    case Unary::sigmoid: return visitor(Constant<Unary::sigmoid>{});
    case Unary::tanh: return visitor(Constant<Unary::tanh>{});
    case Unary::softplus: return visitor(Constant<Unary::softplus>{});
    case Unary::relu6: return visitor(Constant<Unary::relu6>{});
    case Unary::hardsigmoid: return visitor(Constant<Unary::hardsigmoid>{});
    case Unary::hardswish: return visitor(Constant<Unary::hardswish>{});
    case Unary::erf: return visitor(Constant<Unary::erf>{});
    case Unary::exp: return visitor(Constant<Unary::exp>{});
    case Unary::log: return visitor(Constant<Unary::log>{});
    case Unary::sqrt: return visitor(Constant<Unary::sqrt>{});
    case Unary::abs: return visitor(Constant<Unary::abs>{});
    case Unary::negative: return visitor(Constant<Unary::negative>{});
  }
}

template <class Visitor>
static inline void visit_kind(Binary kind, Visitor&& visitor) {
  switch (kind) {
    case Binary::add: return visitor(Constant<Binary::add>{});
    case Binary::subtract: return visitor(Constant<Binary::subtract>{});
    case Binary::multiply: return visitor(Constant<Binary::multiply>{});
    case Binary::maximum: return visitor(Constant<Binary::maximum>{});
    case Binary::minimum: return visitor(Constant<Binary::minimum>{});
    case Binary::divide: return visitor(Constant<Binary::divide>{});
    case Binary::power: return visitor(Constant<Binary::power>{});
    case Binary::equal: return visitor(Constant<Binary::equal>{});
    case Binary::less: return visitor(Constant<Binary::less>{});
    case Binary::less_equal: return visitor(Constant<Binary::less_equal>{});
    case Binary::from_end: return visitor(Constant<Binary::from_end>{});
    case Binary::step: return visitor(Constant<Binary::step>{});
  }
}

template <class Visitor>
static inline void visit_kind(Reduction kind, Visitor&& visitor) {
  switch (kind) {
    case Reduction::sum: return visitor(Constant<Reduction::sum>{});
    case Reduction::max: return visitor(Constant<Reduction::max>{});
    case Reduction::min: return visitor(Constant<Reduction::min>{});
    case Reduction::product: return visitor(Constant<Reduction::product>{});
  }
}

// Such a function's input need not be kept for the backward pass, so it can be a GEMM's epilogue.
HR_PORTABLE bool slope_uses_output(Unary kind) {
  return kind == Unary::relu || kind == Unary::sigmoid || kind == Unary::tanh ||
         kind == Unary::exp || kind == Unary::sqrt || kind == Unary::relu6;
}

template <class Math, class Real>
HR_PORTABLE Real sigmoid(Real x) {
  return 1.0F / (1.0F + Math::exp(-x));
}

// The standard normal distribution's cumulative probability.
template <class Math, class Real>
HR_PORTABLE Real normal_cdf(Real x) {
  return 0.5F * Math::erfc(x * -0.70710678F);
}

// Near zero, 1 - erfc(x) would cancel, so Taylor's series takes over.
template <class Math, class Real>
HR_PORTABLE Real error_function(Real x) {
  const Real s = x * x;
  const Real tail = -0.026866171F + s * (0.0052239776F + s * (-8.548327e-4F + s * 1.2055333e-4F));
  const Real series = x * (1.1283792F + s * (-0.37612639F + s * (0.11283792F + s * tail)));
  return s < Math::splat(0.36F) ? series : 1.0F - Math::erfc(x);
}

template <class Math, class Real>
HR_PORTABLE Real relu6(Real x) {
  return x < Math::splat(0) ? Math::splat(0) : (x > Math::splat(6) ? Math::splat(6) : x);
}

// Comparisons are written so that NaN passes through.
template <class Math, class Real>
HR_PORTABLE Real unary_value(Unary kind, float alpha, Real x) {
  const Real zero = Math::splat(0);
  switch (kind) {
    case Unary::identity: break;
    case Unary::relu: return x < zero ? zero : x;
    case Unary::leaky_relu: return x < zero ? x * alpha : x;
    case Unary::elu: return x < zero ? Math::expm1(x) * alpha : x;
    case Unary::gelu: return x * normal_cdf<Math>(x);
    case Unary::silu: return x * sigmoid<Math>(x);
    case Unary::sigmoid: return sigmoid<Math>(x);
    case Unary::tanh: return Math::tanh(x);
    case Unary::softplus: return (x < zero ? zero : x) + Math::log1p(Math::exp(x < zero ? x : -x));
    case Unary::relu6: return relu6<Math>(x);
    case Unary::hardsigmoid: return relu6<Math>(x + 3.0F) / 6.0F;
    case Unary::hardswish: return x * (relu6<Math>(x + 3.0F) / 6.0F);
    case Unary::erf: return error_function<Math>(x);
    case Unary::exp: return Math::exp(x);
    case Unary::log: return Math::log(x);
    case Unary::sqrt: return Math::sqrt(x);
    case Unary::abs: return x <= zero ? zero - x : x;
    case Unary::negative: return -x;
  }
  return x;
}

// `inside` where x is strictly between the bounds, or is NaN.
template <class Math, class Real>
HR_PORTABLE Real between(Real x, float low, float high, Real below, Real inside, Real above) {
  return x <= Math::splat(low) ? below : (x >= Math::splat(high) ? above : inside);
}

// `saved` is the function's output if slope_uses_output, and else its input.
template <class Math, class Real>
HR_PORTABLE Real unary_gradient_value(Unary kind, float alpha, Real saved, Real dy) {
  const Real zero = Math::splat(0);
  switch (kind) {
    case Unary::identity: break;
    case Unary::relu: return saved <= zero ? zero : dy;
    case Unary::leaky_relu: return saved > zero ? dy : dy * alpha;
    case Unary::elu: return saved > zero ? dy : dy * alpha * Math::exp(saved);
    case Unary::gelu: {
      const Real density = 0.39894228F * Math::exp(-0.5F * saved * saved);
      return dy * (normal_cdf<Math>(saved) + saved * density);
    }
    case Unary::silu: {
      const Real gate = sigmoid<Math>(saved);
      return dy * gate * (1.0F + saved * (1.0F - gate));
    }
    case Unary::sigmoid: return dy * saved * (1.0F - saved);
    case Unary::tanh: return dy * (1.0F - saved * saved);
    case Unary::softplus: return dy * sigmoid<Math>(saved);
    case Unary::relu6: return between<Math>(saved, 0, 6, zero, dy, zero);
    case Unary::hardsigmoid: return between<Math>(saved, -3, 3, zero, dy / 6.0F, zero);
    case Unary::hardswish: return between<Math>(saved, -3, 3, zero, dy * (saved / 3.0F + 0.5F), dy);
    case Unary::erf: return dy * 1.1283792F * Math::exp(-saved * saved);
    case Unary::exp: return dy * saved;
    case Unary::log: return dy / saved;
    case Unary::sqrt: return dy / (saved + saved);
    case Unary::abs: return saved > zero ? dy : (saved < zero ? -dy : zero);
    case Unary::negative: return -dy;
  }
  return dy;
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

template <class Real>
HR_PORTABLE Real larger_or_nan(Real a, Real b) {
  return a != a ? a : (a > b ? a : b);
}

template <class Real>
HR_PORTABLE Real smaller_or_nan(Real a, Real b) {
  return a != a ? a : (a < b ? a : b);
}

template <class Math, class Real>
HR_PORTABLE Real binary_value(Binary kind, Real a, Real b) {
  switch (kind) {
    case Binary::add: break;
    case Binary::subtract: return a - b;
    case Binary::multiply: return a * b;
    case Binary::maximum: return larger_or_nan(a, b);
    case Binary::minimum: return smaller_or_nan(a, b);
    case Binary::divide: return a / b;
    case Binary::power: return Math::pow(a, b);
    case Binary::equal: return a == b ? Math::splat(1) : Math::splat(0);
    case Binary::less: return a < b ? Math::splat(1) : Math::splat(0);
    case Binary::less_equal: return a <= b ? Math::splat(1) : Math::splat(0);
    case Binary::from_end: return a < Math::splat(0) ? (a < -b ? a : a + b) : a;
    case Binary::step:
      return a < b ? Math::splat(0) : (a == b ? Math::splat(0.5F) : Math::splat(1));
  }
  return a + b;
}

template <class Integer>
HR_PORTABLE Integer integer_binary_value(Binary kind, Integer a, Integer b) {
  const auto x = static_cast<std::make_unsigned_t<Integer>>(a);
  const auto y = static_cast<std::make_unsigned_t<Integer>>(b);
  switch (kind) {
    case Binary::subtract: return static_cast<Integer>(x - y);
    case Binary::multiply: return static_cast<Integer>(x * y);
    case Binary::divide: return b == 0 ? 0 : (b == -1 ? static_cast<Integer>(0 - x) : a / b);
    case Binary::equal: return a == b ? 1 : 0;
    case Binary::less: return a < b ? 1 : 0;
    case Binary::less_equal: return a <= b ? 1 : 0;
    case Binary::from_end: return a < 0 && b > 0 && a + b >= 0 ? a + b : a;
    case Binary::maximum: return a > b ? a : b;
    case Binary::minimum: return a < b ? a : b;
    default: return static_cast<Integer>(x + y);
  }
}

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

struct WalkOffsets {
  int64_t a;
  int64_t b;
};

// Where the walk's two operands are at its step `index`.
HR_PORTABLE WalkOffsets locate(const Walk& walk, int64_t index) {
  WalkOffsets offsets{0, 0};
  for (int axis = walk.rank - 1; axis >= 0 && index != 0; --axis) {
    const int64_t position = index % walk.extent[axis];
    index /= walk.extent[axis];
    offsets.a += position * walk.a_stride[axis];
    offsets.b += position * walk.b_stride[axis];
  }
  return offsets;
}

// The matrix that starts `elements` further on in memory.
HR_PORTABLE MatrixOperand advanced(MatrixOperand matrix, int64_t elements) {
  if (matrix.bytes != nullptr) {
    matrix.bytes += elements;
  } else {
    matrix.data += elements;
  }
  return matrix;
}

// The part of the product's operand from one row and column on.
HR_PORTABLE MatrixOperand from_element(const MatrixOperand& matrix, int64_t row, int64_t column) {
  return advanced(matrix, matrix.transposed ? column * matrix.row_stride + row
                                            : row * matrix.row_stride + column);
}

HR_PORTABLE int64_t clamp_length(int64_t length, int64_t steps) {
  return length < 0 ? 0 : (length > steps ? steps : length);
}

HR_PORTABLE bool is_valid(const Padding& padding, int64_t item) {
  if (padding.lengths == nullptr) return true;
  const int64_t step = item / padding.per_step;
  return step % padding.steps < padding.lengths[step / (padding.steps * padding.per_length)];
}

// How many positions along the axis take part, for one outer index.
HR_PORTABLE int64_t softmax_length(const Softmax& softmax, int64_t outer) {
  int64_t length = softmax.axis.extent;
  if (softmax.causal_rows > 0) length = clamp_length(outer % softmax.causal_rows + 1, length);
  if (softmax.lengths == nullptr) return length;
  return clamp_length(softmax.lengths[outer / softmax.outer_per_length], length);
}

HR_PORTABLE bool is_row(const Lookup& lookup, int64_t token) {
  return token >= 0 && token < lookup.rows;
}

}  // namespace hr
