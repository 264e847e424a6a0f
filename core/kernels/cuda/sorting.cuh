// The sort that several families of kernels build on.
#pragma once

#include <cstdint>

#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/sorting.hpp"

namespace hr::cuda {

// How many of sorted[begin, end) precede `entry`.
__device__ inline int64_t rank_in(const SortEntry* sorted, int64_t begin, int64_t end,
                                  SortEntry entry) {
  int64_t low = begin;
  while (low < end) {
    const int64_t middle = low + (end - low) / 2;
    if (precedes(sorted[middle], entry)) {
      low = middle + 1;
    } else {
      end = middle;
    }
  }
  return low - begin;
}

// Each line of `keys` (lines, extent) in order, with positions in the line. The result is scratch.
const SortEntry* sort_keys(const Gpu& gpu, const int64_t* keys, int64_t lines, int64_t extent);

}  // namespace hr::cuda
