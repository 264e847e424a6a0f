// Counter-based random numbers: the n-th number of a stream is a pure function of its key and n, so
// threads and GPUs can draw in any order and still agree. The mixing function is SplitMix64's.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/portable.hpp"

namespace hr {

inline constexpr uint64_t kRandomGap = 0x9E3779B97F4A7C15;  // From one counter's state to the next.

// Of a uint64_t, or of a vector of them.
template <class Bits>
HR_PORTABLE Bits mixed_bits(Bits bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  return (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
}

HR_PORTABLE uint64_t random_bits(uint64_t key, uint64_t counter) {
  const uint64_t bits = mixed_bits(key + (counter + 1) * kRandomGap);
  return bits ^ (bits >> 31);
}

// In [0, 1).
HR_PORTABLE float random_unit(uint64_t key, uint64_t counter) {
  return static_cast<float>(static_cast<int32_t>(random_bits(key, counter) >> 40)) * 0x1p-24F;
}

// The key of an independent stream, for each purpose.
HR_PORTABLE uint64_t derive_key(uint64_t key, uint64_t purpose) {
  return random_bits(random_bits(key, 0), purpose);
}

static inline uint64_t derive_key(uint64_t key, std::string_view purpose) {
  for (const char character : purpose) key = derive_key(key, static_cast<uint8_t>(character));
  return key;
}

}  // namespace hr
