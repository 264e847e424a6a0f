// The bits of float16 and bfloat16. Narrowing rounds to the nearest, and ties to even.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace hr {

inline float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline float from_float16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t exponent = bits >> 10 & 0x1FU;
  const uint32_t fraction = bits & 0x3FFU;
  if (exponent == 0) {
    const float subnormal = static_cast<float>(fraction) * 0x1p-24F;
    return sign != 0 ? -subnormal : subnormal;
  }
  const uint32_t rebiased = exponent == 0x1F ? 0xFF : exponent - 15 + 127;
  return std::bit_cast<float>(sign | rebiased << 23 | fraction << 13);
}

inline uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (value != value) return bits >> 16 | 0x40;
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline uint16_t to_float16(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const uint32_t bits = std::bit_cast<uint32_t>(value) & 0x7FFFFFFF;
  if (value != value) return sign | 0x7E00;
  // Beside a half, a float32 has the step of float16's subnormals.
  if (const auto size = std::bit_cast<float>(bits); size < 0x1p-14F) {
    return sign | (std::bit_cast<uint32_t>(size + 0.5F) & 0x7FF);
  }
  const uint32_t rounded = (bits + 0xFFF + (bits >> 13 & 1)) >> 13;
  return sign | std::min(rounded - ((127 - 15) << 10), 0x7C00U);
}

}  // namespace hr
