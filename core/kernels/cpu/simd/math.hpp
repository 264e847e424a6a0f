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

// The integer n that is nearest to some number, and 2^(n - 1), for n from -125 to 128. Halving lets
// the scale of the largest results fit.
struct NearestPower {
  // Adding it leaves the nearest integer in the low bits, with the bias of that exponent.
  static constexpr float kRounder = 0x1.8p23F + 126;

  HR_INLINE explicit NearestPower(Vec exponent)
      : n((exponent + kRounder) - kRounder), half(from_bits(bits_of(exponent + kRounder) << 23)) {}

  Vec n;
  Vec half;
};

// exp(x) = exp(rest) * 2^n, with `rest` within ln 2 / 2 of zero.
struct Exponential {
  // Results below it are near the subnormals, which are slow.
  static constexpr float kLowest = -86.5F;
  static constexpr float kHighest = 89.0F;

  HR_INLINE explicit Exponential(Vec x)
      : power(x * 1.44269504F), rest(x - power.n * kLn2High - power.n * kLn2Low) {}

  // 2 (exp(rest) - 1 - rest) / rest^2. It is a minimax fit, which is off by 3e-9 in exp.
  HR_INLINE Vec curve() const {
    return polynomial(rest, 0.99999988F, 0.333330422F, 0.083336778F, 0.016737476F, 0.00276291394F);
  }

  NearestPower power;
  Vec rest;
};

// A NaN stays one.
HR_INLINE Vec at_most(Vec x, float highest) {
#if HR_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_min_ps(0xFFFF, splat(highest), x);
#elif HR_LANES == 8 && defined(__AVX2__)
  return _mm256_min_ps(splat(highest), x);
#else
  return splat(highest) < x ? splat(highest) : x;
#endif
}

HR_INLINE bool any_above(Vec x, float limit) {
#if HR_LANES == 16 && defined(__AVX512F__)
  return _mm512_cmp_ps_mask(x, splat(limit), _CMP_GT_OQ) != 0;
#elif HR_LANES == 8 && defined(__AVX2__)
  return _mm256_movemask_ps(from_bits(x > limit)) != 0;
#else
  return sum_of_lanes(x > limit ? splat(1) : Vec{}) != 0;
#endif
}

// Up to 2^24, doubles and pi / 2 in two parts lose nothing that a float could hold.
[[gnu::noinline]] void reduce_in_doubles(const Vec& x, Angle<Vec, Ints>& angle) {
  using Doubles = double __attribute__((vector_size(8 * kLanes)));
  constexpr double kRounder = 0x1.8p52;
  const Doubles wide = __builtin_convertvector(x, Doubles);
  const Doubles n = (wide * 0.6366197723675814 + kRounder) - kRounder;
  const Doubles rest = wide - n * 0x1.921fb5p0 - n * 0x1.110b4611a6263p-26;
  angle = {__builtin_convertvector(rest, Vec), __builtin_convertvector(n, Ints)};
  if (!any_above(magnitude(x), 0x1p24F)) return;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (magnitude(x)[lane] > 0x1p24F) {
      const Angle<float, int32_t> exact = exact_angle(x[lane]);
      angle.rest[lane] = exact.rest;
      angle.quadrant[lane] = exact.quadrant;
    }
  }
}

// What kernels/functions.hpp needs of a back end.
struct Math {
  HR_INLINE static Vec splat(float value) { return cpu::splat(value); }

  HR_INLINE static Vec exp(Vec x) {
    const Exponential e(at_most(x, Exponential::kHighest));
    const Vec twice = (e.curve() * e.rest + 2.0F) * e.rest + 2.0F;
    return x < Exponential::kLowest ? Vec{} : twice * e.power.half;
  }

  // For x below 88.
  HR_INLINE static Vec expm1(Vec x) {
    const Exponential e(clamped(x, Exponential::kLowest, Exponential::kHighest));
    const Vec twice = e.rest * e.rest * e.curve() + (e.rest + e.rest);
    return twice * e.power.half + (e.power.half * 2.0F - 1.0F);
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

  // The standard normal distribution's cumulative probability, to within 1e-7. Its tail beyond |x|
  // is 2^p(|x|). p is a minimax fit up to 6, and keeps falling from there.
  HR_INLINE static Vec normal_cdf(Vec x) {
    const Vec p =
        polynomial(magnitude(x), -1.0F, -1.15110731F, -0.45918265F, -0.0525941141F, 0.00723270001F,
                   -0.000286099035F, -0.000117184994F, 2.35564348e-5F, -1.42820022e-6F);
    const NearestPower power(p);
    const Vec twice = polynomial(p - power.n, 2.0F, 1.386294008F, 0.480444848F, 0.1110146716F,
                                 0.0193430353F, 0.00265294848F);
    const Vec tail = p < -120.0F ? Vec{} : twice * power.half;
    return x < 0.0F ? tail : 1.0F - tail;
  }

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

  // With a fused multiply-add, floats and pi / 2 in three parts do for all but large angles. A
  // lane's result does not depend on the other lanes.
  HR_INLINE static Angle<Vec, Ints> angle(Vec x) {
    Angle<Vec, Ints> far;
#if defined(__FMA__) && !defined(HR_CHECKING_ONLY)
    constexpr float kParts[] = {0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
    constexpr float kLarge = 0x1p17F;
    constexpr float kRounder = 0x1.8p23F;
    const Vec rounded = x * 0.636619772F + kRounder;
    const Vec n = rounded - kRounder;
    Vec rest = x;
    for (const float part : kParts) rest = add_product(rest, n, splat(-part));
    const Angle<Vec, Ints> near{x == 0.0F ? x : rest, bits_of(rounded)};
    if (!any_above(magnitude(x), kLarge)) [[likely]] {
      return near;
    }
    reduce_in_doubles(Vec{x}, far);
    const Ints large = magnitude(x) > kLarge;
    return {large ? far.rest : near.rest, large ? far.quadrant : near.quadrant};
#else
    reduce_in_doubles(x, far);
    return far;
#endif
  }
};

}  // namespace
}  // namespace hr::cpu
