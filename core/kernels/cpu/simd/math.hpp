// The elementary functions on vectors, good to a few units in the last place.
#pragma once

#include <cmath>

#include "kernels/cpu/simd/vector.hpp"
#include "kernels/trigonometry.hpp"

namespace hr::cpu {
namespace {

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
HR_INLINE Vec polynomial([[maybe_unused]] Vec x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return polynomial(x, rest...) * x + c0;
  }
}

HR_INLINE Ints bits_of(Vec x) { return __builtin_bit_cast(Ints, x); }
HR_INLINE Vec from_bits(Ints bits) { return __builtin_bit_cast(Vec, bits); }
HR_INLINE Vec magnitude(Vec x) { return from_bits(bits_of(x) & INT32_MAX); }

// ln 2 in two parts, of which the first has so few bits that its multiples are exact.
constexpr float kLn2High = 0.693359375F;
constexpr float kLn2Low = -2.12194440e-4F;

// exp(x) = (1 + fraction) * 2 * half_scale. Halving lets the scale of the largest results fit.
struct Exponential {
  static constexpr float kLowest =
      -86.5F;  // Results below it are near the subnormals, which are slow.
  static constexpr float kHighest = 89.0F;

  HR_INLINE explicit Exponential(Vec x) {
    constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
    x = clamped(x, kLowest, kHighest);
    const Vec rounded = x * 1.44269504F + kRounder;
    const Vec n = rounded - kRounder;
    const Vec r = x - n * kLn2High - n * kLn2Low;
    fraction =
        r + r * r * polynomial(r, 1 / 2.F, 1 / 6.F, 1 / 24.F, 1 / 120.F, 1 / 720.F, 1 / 5040.F);
    half_scale = from_bits((bits_of(rounded) + 126) << 23);
  }

  Vec fraction;
  Vec half_scale;
};

// Redoes the lanes of `angle` that are marked.
[[gnu::noinline]] void reduce_exactly(const Vec& x, const Ints& marked, Angle<Vec, Ints>& angle) {
  for (int lane = 0; lane < kLanes; ++lane) {
    if (marked[lane] == 0) continue;
    const Angle<float, int32_t> exact = exact_angle(x[lane]);
    angle.rest[lane] = exact.rest;
    angle.quadrant[lane] = exact.quadrant;
  }
}

// What kernels/functions.hpp needs of a back end.
struct Math {
  HR_INLINE static Vec splat(float value) { return cpu::splat(value); }

  HR_INLINE static Vec exp(Vec x) {
    const Exponential e(x);
    return x < Exponential::kLowest ? Vec{} : (e.fraction * 2.0F + 2.0F) * e.half_scale;
  }

  // For x below 88.
  HR_INLINE static Vec expm1(Vec x) {
    const Exponential e(x);
    const Vec scale = e.half_scale + e.half_scale;
    return e.fraction * scale + (scale - 1.0F);
  }

  HR_INLINE static Vec tanh(Vec x) {
    const Vec e = expm1(magnitude(x) * -2.0F);
    return from_bits(bits_of(magnitude(e / (e + 2.0F))) | (bits_of(x) & INT32_MIN));
  }

  // x = m 2^n with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
  HR_INLINE static Vec log(Vec x) {
    constexpr int32_t kRootHalf = 0x3F3504F3;
    const Ints subnormal = x < 0x1p-126F;
    const Ints bits = bits_of(magnitude(subnormal ? x * 0x1p24F : x)) - kRootHalf;
    const Vec n = __builtin_convertvector((bits >> 23) - (subnormal & 24), Vec);
    const Vec m = from_bits((bits & 0x7FFFFF) + kRootHalf);
    const Vec s = (m - 1.0F) / (m + 1.0F);
    const Vec series = s * polynomial(s * s, 2.F, 2 / 3.F, 2 / 5.F, 2 / 7.F, 2 / 9.F);
    const Vec finite = n * kLn2High + (n * kLn2Low + series);
    const Vec outside = x == 0.0F ? splat(-INFINITY) : splat(NAN);
    return x > 0.0F ? (x < INFINITY ? finite : x) : outside;
  }

  // For a finite x above -1. The second term puts back what rounding the sum lost.
  HR_INLINE static Vec log1p(Vec x) {
    const Vec sum = 1.0F + x;
    return log(sum) + (x - (sum - 1.0F)) / sum;
  }

  // erfc(z) = t exp(-z^2) p(t - 1/2) with t = 1 / (1 + z / 2). p is a least-squares fit over z from
  // 0 to 10, with a relative error of 5e-8.
  HR_INLINE static Vec erfc(Vec x) {
    const Vec t = 2.0F / (2.0F + magnitude(x));
    const Vec tail =
        t * exp(-x * x) *
        polynomial(t - 0.5F, 0.510791372F, 0.687160843F, 0.558939139F, 0.145749415F, -0.17187092F,
                   -0.103142439F, 0.0954703142F, 0.0490109577F, -0.0601071805F);
    return x < 0.0F ? 2.0F - tail : tail;
  }

  // The standard normal distribution's cumulative probability.
  HR_INLINE static Vec normal_cdf(Vec x) { return 0.5F * erfc(x * -0.70710678F); }

  // The compiler turns this loop into one instruction.
  HR_INLINE static Vec sqrt(Vec x) {
    Vec root;
    for (int lane = 0; lane < kLanes; ++lane) root[lane] = __builtin_sqrtf(x[lane]);
    return root;
  }

  HR_INLINE static Vec pow(Vec base, Vec exponent) {
    Vec power;
    for (int lane = 0; lane < kLanes; ++lane) {
      const float x = base[lane];
      const float y = exponent[lane];
      power[lane] = y == 2 ? x * x : (y == 1 ? x : __builtin_powf(x, y));
    }
    return power;
  }

  HR_INLINE static Vec fmod(Vec a, Vec b) {
    Vec rest;
    for (int lane = 0; lane < kLanes; ++lane) rest[lane] = __builtin_fmodf(a[lane], b[lane]);
    return rest;
  }

  // Up to 2^24, doubles and pi / 2 in two parts lose nothing that a float could hold.
  HR_INLINE static Angle<Vec, Ints> angle(Vec x) {
    using Doubles = double __attribute__((vector_size(8 * kLanes)));
    constexpr double kRounder = 0x1.8p52;
    const Doubles wide = __builtin_convertvector(x, Doubles);
    const Doubles n = (wide * 0.6366197723675814 + kRounder) - kRounder;
    const Doubles rest = wide - n * 0x1.921fb5p0 - n * 0x1.110b4611a6263p-26;
    const Angle<Vec, Ints> near{__builtin_convertvector(rest, Vec),
                                __builtin_convertvector(n, Ints)};
    const Ints large = magnitude(x) > 0x1p24F;
    if (sum_of_lanes(__builtin_convertvector(large, Vec)) == 0) return near;
    Angle<Vec, Ints> angle = near;
    reduce_exactly(Vec{x}, Ints{large}, angle);
    return angle;
  }
};

}  // namespace
}  // namespace hr::cpu
