// random_unit, a vector at a time.
#pragma once

#include "base/random.hpp"
#include "kernels/cpu/simd/vector.hpp"

namespace hr::cpu {
namespace {

// The numbers of the counters first, first + step, ...
class RandomVectors {
 public:
  HR_INLINE RandomVectors(uint64_t key, uint64_t first, uint64_t step)
      : gap_(step * kRandomGap),
        even_(key + (first + 1) * kRandomGap +
              gap_ * even_lanes(std::make_integer_sequence<uint64_t, kLanes / 2>{})) {}

  // A number is the top 24 of its 64 bits, which the last round of random_bits leaves alone.
  HR_INLINE Vec next() {
    const Pairs numbers = mixed_bits(even_) >> 40 | mixed_bits(even_ + gap_) >> 40 << 32;
    even_ += gap_ * kLanes;
    return __builtin_convertvector(__builtin_bit_cast(Ints, numbers), Vec) * 0x1p-24F;
  }

 private:
  using Pairs = uint64_t __attribute__((vector_size(sizeof(Vec))));

  template <uint64_t... Pair>
  HR_INLINE static Pairs even_lanes(std::integer_sequence<uint64_t, Pair...> /*pairs*/) {
    return Pairs{2 * Pair...};
  }

  uint64_t gap_;
  Pairs even_;  // The states of lanes 0, 2, ...
};

}  // namespace
}  // namespace hr::cpu
