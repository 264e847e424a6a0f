// The circular and hyperbolic functions, their inverses and rounding, for every back end. `Math`
// and `Real` are as in functions.hpp. CUDA's own sinf and cosf will not do: they keep an array in
// local memory, which would slow every kernel that can call them.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>

#include "base/portable.hpp"

namespace hr {

// quadrant * pi / 2 + rest, give or take whole turns, with `rest` from -pi / 4 to pi / 4.
template <class Real, class Integer>
struct Angle {
  Real rest;
  Integer quadrant;
};

// Word 0 is the integer part of 2 / pi, and the next three are its first bits after the point.
HR_PORTABLE uint64_t word_of_two_over_pi(int word) {
  if (word == 1) return 0xA2F9836E4E441529;
  if (word == 2) return 0xFC2757D1F534DDC0;
  return word == 3 ? 0xDB6295993C439041 : 0;
}

HR_PORTABLE uint64_t bits_of_two_over_pi(int first) {
  const int shift = first % 64;
  return word_of_two_over_pi(first / 64) << shift |
         word_of_two_over_pi(first / 64 + 1) >> 1 >> (63 - shift);
}

// Payne and Hanek's reduction, which is right for every float. The bits of 2 / pi before a window
// that the exponent chooses give only whole turns, and those after it are too small to matter.
HR_PORTABLE Angle<float, int32_t> exact_angle(float x) {
  if (x > -0.75F && x < 0.75F) return {x, 0};
  uint32_t bits = 0;
  memcpy(&bits, &x, sizeof x);
  const auto exponent = static_cast<int>(bits >> 23 & 0xFF);
  if (exponent == 0xFF) return {NAN, 0};
  const uint64_t mantissa = (bits & 0x7FFFFF) | 0x800000;
  const int window = exponent - 88;
  // Quarter turns, with 62 bits after the point.
  uint64_t turns = mantissa * bits_of_two_over_pi(window) +
                   (mantissa * (bits_of_two_over_pi(window + 64) >> 32) >> 32);
  if (x < 0) turns = 0 - turns;
  const uint64_t quadrant = (turns + (uint64_t{1} << 61)) >> 62;
  const auto rest = static_cast<double>(static_cast<int64_t>(turns - (quadrant << 62)));
  return {static_cast<float>(rest * 0x1.921fb54442d18p-62), static_cast<int32_t>(quadrant)};
}

// Taylor's series, up to pi / 4.
template <class Real>
HR_PORTABLE Real small_sine(Real x) {
  const Real s = x * x;
  return x * (1.0F + s * (-1 / 6.F + s * (1 / 120.F + s * (-1 / 5040.F + s * (1 / 362880.F)))));
}

template <class Real>
HR_PORTABLE Real small_cosine(Real x) {
  const Real s = x * x;
  const Real tail = -1 / 720.F + s * (1 / 40320.F + s * (-1 / 3628800.F));
  return 1.0F + s * (-0.5F + s * (1 / 24.F + s * tail));
}

// sin(x + quarters * pi / 2), so the cosine with 1.
template <class Math, class Real>
HR_PORTABLE Real sine(Real x, int32_t quarters = 0) {
  const auto angle = Math::angle(x);
  const auto quadrant = angle.quadrant + quarters;
  const Real y = (quadrant & 1) != 0 ? small_cosine(angle.rest) : small_sine(angle.rest);
  return (quadrant & 2) != 0 ? -y : y;
}

template <class Math, class Real>
HR_PORTABLE Real tangent(Real x) {
  const auto angle = Math::angle(x);
  const Real sin = small_sine(angle.rest);
  const Real cos = small_cosine(angle.rest);
  const auto turned = (angle.quadrant & 1) != 0;
  return (turned ? -cos : sin) / (turned ? sin : cos);
}

template <class Math, class Real>
HR_PORTABLE Real absolute(Real x) {
  return x < Math::splat(0) ? -x : x;
}

// An odd function of x, from its value at abs(x). Zeros and NaN stand for themselves.
template <class Math, class Real>
HR_PORTABLE Real odd_function(Real x, Real y) {
  return x < Math::splat(0) ? -y : (x > Math::splat(0) ? y : x);
}

// The angle is measured from the nearest of 0, pi / 4 and pi / 2, which keeps Taylor's series
// short.
template <class Math, class Real>
HR_PORTABLE Real arctangent(Real x) {
  const Real one = Math::splat(1);
  const Real t = absolute<Math>(x);
  const auto steep = t > Math::splat(2.4142136F);
  const auto flat = t < Math::splat(0.41421356F);
  const Real z = (steep ? -one : (flat ? t : t - one)) / (steep ? t : (flat ? one : t + one));
  const Real s = z * z;
  const Real tail = -1 / 11.F + s * (1 / 13.F + s * (-1 / 15.F + s * (1 / 17.F)));
  const Real series = s * (-1 / 3.F + s * (1 / 5.F + s * (-1 / 7.F + s * (1 / 9.F + s * tail))));
  const Real eighths = steep ? Math::splat(2) : (flat ? Math::splat(0) : one);
  // pi / 4 comes in two parts, of which the second is what rounding took from the first.
  return odd_function<Math>(x, eighths * 0.78539819F + (z + (z * series - eighths * 2.1856e-8F)));
}

// 1 - x * x, without its cancellation near 1.
template <class Real>
HR_PORTABLE Real one_less_square(Real x) {
  return (1.0F - x) * (1.0F + x);
}

// For t from 0. Near the end of the range, exp(t) would overflow before its half does.
template <class Math, class Real>
HR_PORTABLE Real half_exp(Real t) {
  const auto large = t > Math::splat(80);
  const Real e = Math::exp(large ? 0.5F * t : t);
  return 0.5F * e * (large ? e : Math::splat(1));
}

template <class Math, class Real>
HR_PORTABLE Real hyperbolic_sine(Real x) {
  const Real t = absolute<Math>(x);
  const Real e = Math::expm1(t);
  return odd_function<Math>(x,
                            t > Math::splat(20) ? half_exp<Math>(t) : 0.5F * (e + e / (e + 1.0F)));
}

template <class Math, class Real>
HR_PORTABLE Real hyperbolic_cosine(Real x) {
  const Real half = half_exp<Math>(absolute<Math>(x));
  return half + 0.25F / half;
}

// log(1 + excess). For a large t that is log(2 t), and `excess` may have overflowed.
template <class Math, class Real>
HR_PORTABLE Real area_logarithm(Real t, Real excess) {
  return t > Math::splat(4096) ? Math::log(t) + std::numbers::ln2_v<float> : Math::log1p(excess);
}

template <class Math, class Real>
HR_PORTABLE Real area_sine(Real x) {
  const Real t = absolute<Math>(x);
  const Real excess = t + t * t / (1.0F + Math::sqrt(1.0F + t * t));
  return odd_function<Math>(x, area_logarithm<Math>(t, excess));
}

template <class Math, class Real>
HR_PORTABLE Real area_cosine(Real x) {
  const Real excess = (x - 1.0F) + Math::sqrt((x - 1.0F) * (x + 1.0F));
  return x < Math::splat(1) ? Math::splat(NAN) : area_logarithm<Math>(x, excess);
}

template <class Math, class Real>
HR_PORTABLE Real area_tangent(Real x) {
  const Real t = absolute<Math>(x);
  const Real y = 0.5F * Math::log1p((t + t) / (1.0F - t));
  return odd_function<Math>(x, t == Math::splat(1) ? Math::splat(INFINITY) : y);
}

// Floats from 2^23 on have no fraction, so adding that rounds, with ties to even.
template <class Math, class Real>
HR_PORTABLE Real nearest_integer(Real x) {
  const Real t = absolute<Math>(x);
  return odd_function<Math>(x, t < Math::splat(0x1p23F) ? (t + 0x1p23F) - 0x1p23F : t);
}

template <class Math, class Real>
HR_PORTABLE Real integer_below(Real x) {
  const Real nearest = nearest_integer<Math>(x);
  return nearest > x ? nearest - 1.0F : nearest;
}

}  // namespace hr
