#pragma once

#include <cstdint>

#include "kernels/cuda/simt/intrinsics.cuh"
#include "kernels/types.hpp"

namespace hr::cuda {

// For a thread that found item `index` bad. Only the first bad item's thread writes, so the report
// is the CPU's and needs no atomics. Each looks back only as far as the previous bad item.
template <class IsBad>
__device__ void report(FaultSink sink, int64_t index, IsBad is_bad, int64_t value,
                       int64_t highest) {
  while (index > 0) {
    if (is_bad(--index)) return;
  }
  if (sink.fault != nullptr && sink.fault->site == 0) *sink.fault = {sink.site, value, highest};
}

}  // namespace hr::cuda
