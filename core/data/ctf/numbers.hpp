// Decimal numbers, whatever the locale. The text must end in a line end, after which kLookAhead
// bytes may be read.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

namespace hr::ctf {

inline constexpr size_t kLookAhead = 8;

// The digits among the next eight characters, taken all at once: a branch for each would be
// mispredicted whenever numbers vary in length.
class Digits {
 public:
  explicit Digits(const char* at) {
    static_assert(std::endian::native == std::endian::little);
    constexpr uint64_t kEachByte = 0x0101010101010101;
    std::memcpy(&word_, at, kLookAhead);
    word_ ^= '0' * kEachByte;
    const uint64_t over_nine = ((word_ + 0x76 * kEachByte) | word_) & 0x80 * kEachByte;
    count_ = static_cast<unsigned>(std::countr_zero(over_nine)) / 8;
  }

  size_t count() const { return count_; }

  // Of one or more. Moved to the top, neighbours merge into pairs, then fours, then all eight.
  int64_t value() const {
    uint64_t merged = word_ << (64 - 8 * count_);
    merged = (merged * 10 + (merged >> 8)) & 0x00FF00FF00FF00FF;
    merged = (merged * 100 + (merged >> 16)) & 0x0000FFFF0000FFFF;
    return static_cast<uint32_t>(merged * 10'000 + (merged >> 32));
  }

 private:
  uint64_t word_ = 0;
  size_t count_;
};

// Appends the digits at `at` to `number`, which wraps round. Returns their end.
[[gnu::always_inline]] inline const char* read_digits(const char* at, uint64_t& number) {
  static constexpr std::array<uint32_t, 9> kTens = {
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  while (true) {
    const Digits digits(at);
    if (digits.count() == 0) return at;
    number = number * kTens[digits.count()] + digits.value();
    at += digits.count();
    if (digits.count() < kLookAhead) return at;
  }
}

// For what read_float cannot decide. It also reads "nan" and "inf".
[[gnu::noinline]] inline const char* read_float_exactly(const char* at, float& value) {
  const std::string_view rest(at, std::strcspn(at, " \t\r\n|"));
  double exact = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), exact);
  if (error == std::errc::result_out_of_range) {
    const size_t sign = rest.find_first_of("eE") + 1;
    if (sign == 0 || at[sign] != '-') return nullptr;
  } else if (error != std::errc{} || *at == '-') {
    return nullptr;
  }
  value = static_cast<float>(exact);
  return std::isinf(value) && !std::isinf(exact) ? nullptr : end;
}

// Reads a number as a double and rounds that to float, as numpy does. Returns its end, or null if
// there is none or it is too large.
[[gnu::always_inline]] inline const char* read_float(const char* at, float& value) {
  constexpr int64_t kMostDigits = 19;  // That 64 bits hold.
  constexpr int64_t kMostExponent = 19;
  constexpr int64_t kLeastExponent = -37;  // Between these, the result is a normal float.
  static constexpr auto kPowers = [] {
    std::array<double, kMostExponent - kLeastExponent + 1> powers{};
    long double power = 1e-37L;
    for (double& entry : powers) entry = static_cast<double>(std::exchange(power, power * 10));
    return powers;
  }();

  const uint32_t sign = *at == '-' ? 1U << 31 : 0;
  const char* const start = at + static_cast<int>(*at == '-' || *at == '+');
  uint64_t mantissa = 0;
  at = read_digits(start, mantissa);
  int64_t digits = at - start;
  int64_t exponent = 0;
  if (*at == '.') {
    const char* const fraction = at + 1;
    at = read_digits(fraction, mantissa);
    exponent = fraction - at;
    digits -= exponent;
    // Python writes 0.0029563700091776424, which has 20 digits, but only 17 that count.
    for (const char* zero = start; digits > kMostDigits && (*zero == '0' || *zero == '.'); ++zero) {
      if (*zero == '0') --digits;
    }
  }
  bool quick = digits > 0 && digits <= kMostDigits;
  if (*at == 'e' || *at == 'E') {
    const char* const power_start = at + (at[1] == '-' || at[1] == '+' ? 2 : 1);
    const bool negative = at[1] == '-';
    uint64_t power = 0;
    at = read_digits(power_start, power);
    quick = quick && at > power_start && at - power_start <= 4;
    if (quick) exponent += negative ? -static_cast<int64_t>(power) : static_cast<int64_t>(power);
  }
  if (quick && exponent >= kLeastExponent && exponent <= kMostExponent) {
    // This is within a few last places of the true double, and so rounds to the same float, unless
    // it is that close to halfway between two floats.
    const double close = static_cast<double>(mantissa) * kPowers[exponent - kLeastExponent];
    constexpr uint64_t kDropped = (1 << 29) - 1;
    constexpr uint64_t kHalfway = 1 << 28;
    constexpr uint64_t kMargin = 8;
    if ((std::bit_cast<uint64_t>(close) & kDropped) - (kHalfway - kMargin) > 2 * kMargin) {
      value = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(close)) | sign);
      return at;
    }
  }
  float magnitude = 0;
  at = read_float_exactly(start, magnitude);
  value = sign != 0 ? -magnitude : magnitude;
  return at;
}

}  // namespace hr::ctf
