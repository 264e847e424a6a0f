// Rows of activations as unsigned bytes. Every instruction set makes the same ones.
#pragma once

#include <cfloat>

#include "kernels/cpu/simd/quantized_tiles.hpp"
#include "kernels/cpu/simd/rounding.hpp"

namespace hr::cpu {
namespace {

// The first cache line of a prepared row. Element k stands for (byte k - zero_point) * scale.
struct [[gnu::may_alias]] RowHeader {
  float scale;  // NaN for a row that no grid can hold.
  int32_t zero_point;
  int32_t steps;  // The sum of byte - zero_point.
};

HR_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }
HR_INLINE Vec lesser(Vec a, Vec b) { return a < b ? a : b; }

// The grid of 256 points that spans a row and zero.
HR_INLINE RowHeader grid_of_row(const float* row, int64_t depth) {
  // Two sets, since each comparison waits for the one before it.
  Vec least[2] = {};
  Vec most[2] = {};
  Ints unordered{};
  const auto take = [&](int set, Vec x) HR_INLINED {
    least[set] = lesser(x, least[set]);
    most[set] = larger(x, most[set]);
    unordered |= bits_of(x * 0.0F);
  };
  int64_t k = 0;
  for (; k + int64_t{2} * kLanes <= depth; k += int64_t{2} * kLanes) {
    take(0, load(row + k));
    take(1, load(row + k + kLanes));
  }
  for_each_vector(k, depth, [&](int64_t i, int64_t n) HR_INLINED { take(0, load(row + i, n)); });
  if (sum_of_lanes(from_bits(unordered)) != 0) return {NAN, 0};
  const float lowest = across_lanes(lesser(least[0], least[1]), lesser)[0];
  const float highest = across_lanes(larger(most[0], most[1]), larger)[0];
  // Dividing first keeps the range of the largest floats finite.
  const float step = highest / 255 - lowest / 255;
  const float scale = step > FLT_MIN ? step : FLT_MIN;
  return {scale, static_cast<int32_t>(nearest_integer(splat(-lowest / scale))[0])};
}

HR_INLINE void store_bytes(uint8_t* to, Ints values) {
#if HR_LANES == 8 && defined(__AVX2__)
  const auto all = __builtin_bit_cast(__m256i, values);
  const __m128i shorts =
      _mm_packs_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
  _mm_storeu_si64(to, _mm_packus_epi16(shorts, shorts));
#else
  using Bytes = uint8_t __attribute__((vector_size(kLanes)));
  const Bytes bytes = __builtin_convertvector(values, Bytes);
  __builtin_memcpy(to, &bytes, sizeof bytes);
#endif
}

// Writes whole vectors of bytes, each less `Offset`. Past the depth they stand for zero.
template <int Offset>
HR_INLINE RowHeader round_row(const IntegerGrid& grid, const float* row, int64_t depth,
                              uint8_t* bytes) {
  RowHeader header;
  Vec total{};  // Exact, since it stays below 2^24.
  const auto write = [&](auto steps_of) HR_INLINED {
    const int32_t zero = header.zero_point - Offset;
    for_each_vector(0, depth, [&](int64_t k, int64_t n) HR_INLINED {
      const Vec steps = steps_of(load(row + k, n));
      total += steps;
      store_bytes(bytes + k, __builtin_convertvector(steps, Ints) + zero);
    });
  };
  if (grid.scale != nullptr) {
    const Steps steps(grid);
    header = {steps.scale, steps.lowest <= 0 ? static_cast<int32_t>(-steps.lowest) : 0};
    Ints unordered{};
    write([&](Vec x) HR_INLINED {
      const Vec nearest = steps.nearest_to(x);
      unordered |= nearest != nearest;
      return nearest == nearest ? nearest : Vec{};
    });
    if (sum_of_lanes(from_bits(unordered)) != 0) header.scale = NAN;
  } else if (header = grid_of_row(row, depth); header.scale == header.scale) {
    const float reciprocal = 1 / header.scale;
    const auto zero = static_cast<float>(header.zero_point);
    write([=](Vec x)
              HR_INLINED { return nearest_integer(clamped(x * reciprocal, -zero, 255 - zero)); });
  } else {
    write([](Vec) HR_INLINED { return Vec{}; });
  }
  header.zero_point -= Offset;
  header.steps = static_cast<int32_t>(sum_of_lanes(total));
  return header;
}

}  // namespace
}  // namespace hr::cpu
