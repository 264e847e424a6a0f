// What the CPU's kernels share. They cut work into ranges for the thread pool, and hand those to
// the SIMD routines.
#pragma once

#include "kernels/context.hpp"
#include "kernels/cpu/isa.hpp"

namespace hr::cpu {

// On the instruction set chosen for this process.
Backend& backend();

// The elements that make it worth waking a thread for a cheap loop.
inline constexpr int64_t kGrain = 1 << 14;

// The same in items of `size` elements.
constexpr int64_t grain_for(int64_t size) { return kGrain / (size + 1) + 1; }

// The first position of the largest of `count` elements that lie `stride` apart.
int64_t position_of_largest(const float* x, int64_t count, int64_t stride);

// Keeps a call's first fault. Not for use from several threads.
inline void report(FaultSink sink, int64_t value, int64_t highest) {
  if (sink.fault->site == 0) *sink.fault = {sink.site, value, highest};
}

}  // namespace hr::cpu
