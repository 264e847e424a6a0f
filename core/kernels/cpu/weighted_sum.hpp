// For kernels that blend pixels. Memory bounds their speed, so they use the vectors that every
// processor has, instead of a routine for each instruction set.
#pragma once

#include <cstdint>

namespace hr::cpu {

using FourFloats = float __attribute__((vector_size(16), aligned(4), may_alias));

// to += from * weight.
inline void add_weighted(const float* from, float weight, float* to, int64_t count) {
  int64_t at = 0;
  for (; at + 4 <= count; at += 4) {
    *reinterpret_cast<FourFloats*>(to + at) +=
        *reinterpret_cast<const FourFloats*>(from + at) * weight;
  }
  for (; at < count; ++at) to[at] += from[at] * weight;
}

}  // namespace hr::cpu
