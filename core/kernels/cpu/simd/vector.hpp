// The vector type, and the few operations that the compiler's vector extension lacks.
//
// This folder is compiled once for each instruction set. Everything in it has
// internal linkage and calls no library template: the linker would keep one copy of such a function
// for all of them, and so leak AVX into the baseline.
#pragma once

#include <cstdint>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define HR_INLINE [[gnu::always_inline]] inline
#define HR_INLINED __attribute__((always_inline))  // The same, for a lambda.

// Builds that only check the code are spared the unrolling, which is most of their compile time.
#ifdef HR_CHECKING_ONLY
#define HR_UNROLL
#else
#define HR_UNROLL _Pragma("GCC unroll 16")
#endif

namespace hr::cpu {
namespace {

constexpr int kLanes = HR_LANES;

using Vec = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using UnalignedVec = float __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
using LaneIndices = std::make_integer_sequence<int, kLanes>;

HR_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// Whether 0 <= index < size.
HR_INLINE bool is_below(int64_t index, int64_t size) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
}

// The same value, of which the compiler then knows nothing. Otherwise it works out every address
// that follows from it in advance, and keeps them on the stack.
template <class Scalar>
HR_INLINE Scalar opaque(Scalar value) {
  asm volatile("" : "+r"(value));
  return value;
}

// sum + a * b, in sum's register. With no register to spare, GCC's own choice among the three forms
// of the instruction ends in moves and spills. It also fuses or not by the shape of the loop, so
// code that has a copy for each size of strip uses this to round alike in all of them.
HR_INLINE Vec add_product(Vec sum, Vec a, Vec b) {
#if defined(__FMA__) && !defined(HR_CHECKING_ONLY)
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return sum + a * b;
#endif
}

// The same value, which the compiler then cannot fuse with an addition that follows.
HR_INLINE Vec unfused(Vec product) {
#if defined(__FMA__) && (HR_LANES < 16 || defined(__AVX512F__))
  asm("" : "+v"(product));
#elif defined(__aarch64__) && HR_LANES == 4
  asm("" : "+w"(product));
#endif
  return product;
}

// Subtracting zero keeps the sign of -0, which adding would lose.
HR_INLINE Vec splat(float value) { return value - Vec{}; }

HR_INLINE Vec load(const float* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
HR_INLINE void store(float* to, Vec value) { *reinterpret_cast<UnalignedVec*>(to) = value; }

template <int... Lane>
HR_INLINE Ints lanes_below(int64_t count, std::integer_sequence<int, Lane...> /*lanes*/) {
  return Ints{Lane...} < static_cast<int32_t>(count);
}

HR_INLINE Ints lanes_below(int64_t count) { return lanes_below(count, LaneIndices{}); }

// Whether to move `count` lanes without a mask. With AVX-512, a mask costs less than a branch.
HR_INLINE bool is_whole(int64_t count) {
#if HR_LANES == 16 && defined(__AVX512F__)
  if (__builtin_constant_p(count) == 0) return false;
#endif
  return count == kLanes;
}

// A NaN stays one. Given constant bounds, GCC would compare and blend.
HR_INLINE Vec clamped(Vec value, float lowest, float highest) {
#if HR_LANES == 8 && defined(__AVX2__)
  return _mm256_min_ps(splat(highest), _mm256_max_ps(splat(lowest), value));
#else
  value = splat(lowest) > value ? splat(lowest) : value;
  return splat(highest) < value ? splat(highest) : value;
#endif
}

// The first `count` lanes, from 0 to all; the others are zero, and their memory is not touched.
HR_INLINE Vec load(const float* from, int64_t count) {
  if (is_whole(count)) return load(from);
#if HR_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), from);
#elif HR_LANES == 8 && defined(__AVX2__)
  return _mm256_maskload_ps(from, __builtin_bit_cast(__m256i, lanes_below(count)));
#else
  Vec value{};
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
#endif
}

HR_INLINE void store(float* to, Vec value, int64_t count) {
  if (is_whole(count)) return store(to, value);
#if HR_LANES == 16 && defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), value);
#elif HR_LANES == 8 && defined(__AVX2__)
  // Not with a mask, which is microcode on AMD's processors before Zen 4.
  __m128 rest = _mm256_castps256_ps128(value);
  if ((count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(value, 1);
  }
  if ((count & 2) != 0) {
    _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) _mm_store_ss(to + count - 1, rest);
#else
  for (int lane = 0; lane < count; ++lane) to[lane] = value[lane];
#endif
}

// The same from bytes.
HR_INLINE Vec load(const uint8_t* from, int64_t count) {
#if HR_LANES == 16 && defined(__AVX512F__)
  const auto lanes = static_cast<__mmask16>((1U << count) - 1);
  const auto wide = _mm512_maskz_cvtepu8_epi32(lanes, _mm_maskz_loadu_epi8(lanes, from));
  return __builtin_convertvector(__builtin_bit_cast(Ints, wide), Vec);
#else
#if HR_LANES == 8 && defined(__AVX2__)
  if (count == kLanes) {
    return _mm256_cvtepi32_ps(
        _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
  }
#endif
  Ints wide{};
  for (int lane = 0; lane < count; ++lane) wide[lane] = from[lane];
  return __builtin_convertvector(wide, Vec);
#endif
}

// `value` in the first `count` lanes, and `rest` in the others.
HR_INLINE Vec pad(Vec value, int64_t count, float rest) {
  return count == kLanes ? value : (lanes_below(count) ? value : splat(rest));
}

// Calls body(offset, lanes) for each vector of [begin, end). The last, partial one goes through the
// same arithmetic as the others. tests/ops/test_op_threads.py checks that it rounds alike too.
template <class Body>
HR_INLINE void for_each_vector(int64_t begin, int64_t end, Body body) {
  for (; begin + kLanes <= end; begin += kLanes) body(begin, kLanes);
  if (begin < end) body(begin, end - begin);
}

// The same for a body that may be repeated, over [0, count). The last vector overlaps the one
// before it, which is cheaper than storing part of one.
template <class Body>
HR_INLINE void for_each_overlapping_vector(int64_t count, Body body) {
  if (count < kLanes) return body(0, count);
  for (int64_t offset = 0; offset + kLanes < count; offset += kLanes) body(offset, kLanes);
  body(count - kLanes, kLanes);
}

template <int Distance, int... Lane>
HR_INLINE Vec swap_lanes(Vec value, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(value, value, (Lane ^ Distance)...);
}

// All the lanes combined, in every lane.
template <int Distance = kLanes / 2, class Combine>
HR_INLINE Vec across_lanes(Vec value, Combine combine) {
  value = combine(value, swap_lanes<Distance>(value, LaneIndices{}));
  if constexpr (Distance > 1) return across_lanes<Distance / 2>(value, combine);
  return value;
}

HR_INLINE float sum_of_lanes(Vec value) {
  return across_lanes(value, [](Vec a, Vec b) { return a + b; })[0];
}

// In each group of four lanes, runs of `Run` lanes from a and from b in turn, starting at `First`.
template <int Run, int First, int... Lane>
HR_INLINE Vec interleave(Vec a, Vec b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(
      a, b, (Lane / Run % 2 * kLanes + Lane / 4 * 4 + First + (Run == 1 ? Lane / 2 : Lane) % 2)...);
}

// Every other run of `Run` lanes, from a and then from b, starting at run `First`.
template <int Run, int First, int... Lane>
HR_INLINE Vec every_other(Vec a, Vec b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, ((Lane / Run * 2 + First) * Run + Lane % Run)...);
}

// Transposes squares of four, and then the square of these. Every instruction set has each of the
// shuffles as one instruction that needs no table.
HR_INLINE void transpose_square(Vec (&rows)[kLanes]) {
  constexpr LaneIndices kAll;
  HR_UNROLL
  for (int row = 0; row < kLanes; row += 4) {
    const Vec low[] = {interleave<1, 0>(rows[row], rows[row + 1], kAll),
                       interleave<1, 0>(rows[row + 2], rows[row + 3], kAll)};
    const Vec high[] = {interleave<1, 2>(rows[row], rows[row + 1], kAll),
                        interleave<1, 2>(rows[row + 2], rows[row + 3], kAll)};
    rows[row] = interleave<2, 0>(low[0], low[1], kAll);
    rows[row + 1] = interleave<2, 2>(low[0], low[1], kAll);
    rows[row + 2] = interleave<2, 0>(high[0], high[1], kAll);
    rows[row + 3] = interleave<2, 2>(high[0], high[1], kAll);
  }
  HR_UNROLL
  for (int size = 4; size < kLanes; size *= 2) {
    Vec moved[kLanes];
    HR_UNROLL
    for (int row = 0; row < kLanes / 2; ++row) {
      const int first = row / 4 * 8 + row % 4;
      moved[row] = every_other<4, 0>(rows[first], rows[first + 4], kAll);
      moved[kLanes / 2 + row] = every_other<4, 1>(rows[first], rows[first + 4], kAll);
    }
    HR_UNROLL
    for (int row = 0; row < kLanes; ++row) rows[row] = moved[row];
  }
}

}  // namespace
}  // namespace hr::cpu
