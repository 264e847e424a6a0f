#pragma once

#include <cstdint>
#include <cstring>

namespace hr::cpu {

// to[i] = element(i), for loops that are too slight to earn a SIMD routine. A loop of fixed length
// into local memory is one that compilers vectorize without being asked.
template <class To, class Element>
void assign_each(To* to, int64_t count, Element element) {
  constexpr int kAtOnce = 16;
  int64_t first = 0;
  for (; first + kAtOnce <= count; first += kAtOnce) {
    To part[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i) part[i] = element(first + i);
    std::memcpy(to + first, part, sizeof part);
  }
  for (; first < count; ++first) to[first] = element(first);
}

}  // namespace hr::cpu
