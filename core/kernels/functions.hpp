// The functions of one and two elements, written once for every back end. `Math` supplies the type
// Real (a float on a GPU, a SIMD vector on a CPU) and splat, exp, expm1, log, log1p, sqrt, tanh,
// erfc, normal_cdf, pow, fmod and angle on it.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/portable.hpp"
#include "kernels/trigonometry.hpp"

namespace hr {

enum class Unary : uint8_t {
  identity,
  relu,
  leaky_relu,
  elu,
  gelu,
  silu,
  sigmoid,
  tanh,
  softplus,
  softsign,
  relu6,
  hardsigmoid,
  hardswish,
  erf,
  exp,
  log,
  sqrt,
  abs,
  negative,
  scale,  // x * alpha
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  floor,
  ceil,
  round,      // Ties go to the even integer.
  gelu_tanh,  // GELU's approximation by tanh.
  count,
};

struct Activation {
  Unary kind = Unary::identity;
  float alpha = 0;  // The slope of leaky_relu, or the scale of elu, below zero.
};

enum class Binary : uint8_t {
  add,
  subtract,
  multiply,
  divide,  // Integers round toward zero, and give 0 where b is 0.
  equal,   // This and the next two give 1 where they hold, else 0.
  less,
  less_equal,
  from_end,  // a + b where a is from -b to -1, else a: an index into b items, counted either way.
  maximum,
  minimum,
  power,  // Integers round toward zero, so most of them give 0 for a negative b.
  fmod,   // What divide leaves, with the sign of a. Integers give a where b is 0.
  // Integers only:
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  // float32 only:
  step,             // 0 where a < b, 1/2 where a == b, else 1: the slope of maximum.
  multiply_no_nan,  // 0 where b is, whatever a is.
  count,
};

template <auto Value>
using Constant = std::integral_constant<decltype(Value), Value>;

// Calls `visitor` with the kind as a compile-time constant, so that loops hold no switch.
template <int First = 0, class Kind, class Visitor>
HR_PORTABLE void visit_kind(Kind kind, const Visitor& visitor) {
  if constexpr (First < static_cast<int>(Kind::count)) {
    if (static_cast<int>(kind) == First) return visitor(Constant<static_cast<Kind>(First)>{});
    visit_kind<First + 1>(kind, visitor);
  }
}

// Such a function's input need not be kept for the backward pass, so it can be a GEMM's epilogue.
HR_PORTABLE bool slope_uses_output(Unary kind) {
  return kind == Unary::relu || kind == Unary::sigmoid || kind == Unary::tanh ||
         kind == Unary::exp || kind == Unary::sqrt || kind == Unary::relu6 || kind == Unary::tan;
}

template <class Math, class Real>
HR_PORTABLE Real sigmoid(Real x) {
  return 1.0F / (1.0F + Math::exp(-x));
}

// (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2, as the sigmoid of twice that argument.
template <class Math, class Real>
HR_PORTABLE Real tanh_gate(Real x) {
  return 1.0F / (1.0F + Math::exp(x * (-1.5957691F - 0.071354816F * (x * x))));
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
    case Unary::identity:
    case Unary::count: break;
    case Unary::relu: return x < zero ? zero : x;
    case Unary::leaky_relu: return x < zero ? x * alpha : x;
    case Unary::elu: return x < zero ? Math::expm1(x) * alpha : x;
    case Unary::gelu: return x * Math::normal_cdf(x);
    case Unary::gelu_tanh: return x * tanh_gate<Math>(x);
    case Unary::silu: return x * sigmoid<Math>(x);
    case Unary::sigmoid: return sigmoid<Math>(x);
    case Unary::tanh: return Math::tanh(x);
    case Unary::softplus: return (x < zero ? zero : x) + Math::log1p(Math::exp(x < zero ? x : -x));
    case Unary::softsign: return x / (1.0F + (x < zero ? -x : x));
    case Unary::relu6: return relu6<Math>(x);
    case Unary::hardsigmoid: return relu6<Math>(x + 3.0F) / 6.0F;
    case Unary::hardswish: return x * (relu6<Math>(x + 3.0F) / 6.0F);
    case Unary::erf: return error_function<Math>(x);
    case Unary::exp: return Math::exp(x);
    case Unary::log: return Math::log(x);
    case Unary::sqrt: return Math::sqrt(x);
    case Unary::abs: return x <= zero ? zero - x : x;
    case Unary::negative: return -x;
    case Unary::scale: return x * alpha;
    case Unary::sin: return sine<Math>(x);
    case Unary::cos: return sine<Math>(x, 1);
    case Unary::tan: return tangent<Math>(x);
    case Unary::asin: return arctangent<Math>(x / Math::sqrt(one_less_square(x)));
    case Unary::acos: return 2.0F * arctangent<Math>(Math::sqrt((1.0F - x) / (1.0F + x)));
    case Unary::atan: return arctangent<Math>(x);
    case Unary::sinh: return hyperbolic_sine<Math>(x);
    case Unary::cosh: return hyperbolic_cosine<Math>(x);
    case Unary::asinh: return area_sine<Math>(x);
    case Unary::acosh: return area_cosine<Math>(x);
    case Unary::atanh: return area_tangent<Math>(x);
    case Unary::floor: return integer_below<Math>(x);
    case Unary::ceil: return -integer_below<Math>(-x);
    case Unary::round: return nearest_integer<Math>(x);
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
    case Unary::identity:
    case Unary::count: break;
    case Unary::relu: return saved <= zero ? zero : dy;
    case Unary::leaky_relu: return saved > zero ? dy : dy * alpha;
    case Unary::elu: return saved > zero ? dy : dy * alpha * Math::exp(saved);
    case Unary::gelu: {
      const Real density = 0.39894228F * Math::exp(-0.5F * saved * saved);
      return dy * (Math::normal_cdf(saved) + saved * density);
    }
    case Unary::gelu_tanh: {
      const Real gate = tanh_gate<Math>(saved);
      const Real spread = saved * gate * (1.0F - gate);
      return dy * (gate + spread * 1.5957691F + spread * saved * saved * 0.21406445F);
    }
    case Unary::silu: {
      const Real gate = sigmoid<Math>(saved);
      return dy * gate * (1.0F + saved * (1.0F - gate));
    }
    case Unary::sigmoid: return dy * saved * (1.0F - saved);
    case Unary::tanh: return dy * (1.0F - saved * saved);
    case Unary::softplus: return dy * sigmoid<Math>(saved);
    case Unary::softsign: {
      const Real divisor = 1.0F + (saved < zero ? -saved : saved);
      return dy / divisor / divisor;
    }
    case Unary::relu6: return between<Math>(saved, 0, 6, zero, dy, zero);
    case Unary::hardsigmoid: return between<Math>(saved, -3, 3, zero, dy / 6.0F, zero);
    case Unary::hardswish: return between<Math>(saved, -3, 3, zero, dy * (saved / 3.0F + 0.5F), dy);
    case Unary::erf: return dy * 1.1283792F * Math::exp(-saved * saved);
    case Unary::exp: return dy * saved;
    case Unary::log: return dy / saved;
    case Unary::sqrt: return dy / (saved + saved);
    case Unary::abs: return saved > zero ? dy : (saved < zero ? -dy : zero);
    case Unary::negative: return -dy;
    case Unary::scale: return dy * alpha;
    case Unary::sin: return dy * sine<Math>(saved, 1);
    case Unary::cos: return dy * sine<Math>(saved, 2);
    case Unary::tan: return dy * (1.0F + saved * saved);
    case Unary::asin: return dy / Math::sqrt(one_less_square(saved));
    case Unary::acos: return -dy / Math::sqrt(one_less_square(saved));
    case Unary::atan: return dy / (1.0F + saved * saved);
    case Unary::sinh: return dy * hyperbolic_cosine<Math>(saved);
    case Unary::cosh: return dy * hyperbolic_sine<Math>(saved);
    case Unary::asinh: return dy / Math::sqrt(1.0F + saved * saved);
    case Unary::acosh: return dy / Math::sqrt(zero - one_less_square(saved));
    case Unary::atanh: return dy / one_less_square(saved);
    case Unary::floor:
    case Unary::ceil:
    case Unary::round: return zero;
  }
  return dy;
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
    case Binary::add:
    case Binary::bitwise_and:
    case Binary::bitwise_or:
    case Binary::bitwise_xor:
    case Binary::count: break;
    case Binary::subtract: return a - b;
    case Binary::multiply: return a * b;
    case Binary::maximum: return larger_or_nan(a, b);
    case Binary::minimum: return smaller_or_nan(a, b);
    case Binary::divide: return a / b;
    case Binary::power: return Math::pow(a, b);
    case Binary::fmod: return Math::fmod(a, b);
    case Binary::equal: return a == b ? Math::splat(1) : Math::splat(0);
    case Binary::less: return a < b ? Math::splat(1) : Math::splat(0);
    case Binary::less_equal: return a <= b ? Math::splat(1) : Math::splat(0);
    case Binary::from_end: return a < Math::splat(0) ? (a < -b ? a : a + b) : a;
    case Binary::step:
      return a < b ? Math::splat(0) : (a == b ? Math::splat(0.5F) : Math::splat(1));
    case Binary::multiply_no_nan: return b == Math::splat(0) ? b : a * b;
  }
  return a + b;
}

// By repeated squaring. It wraps as a product does.
template <class Integer>
HR_PORTABLE Integer integer_power(Integer base, Integer exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  using Unsigned = std::make_unsigned_t<Integer>;
  Unsigned power = 1;
  auto factor = static_cast<Unsigned>(base);
  for (auto bits = static_cast<Unsigned>(exponent); bits != 0; bits >>= 1, factor *= factor) {
    if ((bits & 1) != 0) power *= factor;
  }
  return static_cast<Integer>(power);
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
    case Binary::power: return integer_power(a, b);
    case Binary::fmod: return b == 0 ? a : (b == -1 ? 0 : a % b);
    case Binary::bitwise_and: return static_cast<Integer>(x & y);
    case Binary::bitwise_or: return static_cast<Integer>(x | y);
    case Binary::bitwise_xor: return static_cast<Integer>(x ^ y);
    default: return static_cast<Integer>(x + y);
  }
}

}  // namespace hr
