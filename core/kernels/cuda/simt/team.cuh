// Threads of one block that combine their values, always in the same order.
#pragma once

#include <cstdint>

#include "kernels/cuda/simt/launch.cuh"

namespace hr::cuda {

// A value and its position.
struct Ranked {
  float value;
  int64_t position;
};

template <class T>
__device__ T exchange(T value, int distance) {
  return __shfl_xor_sync(kWholeWarp, value, distance);
}

__device__ inline Ranked exchange(Ranked ranked, int distance) {
  return {exchange(ranked.value, distance), exchange(ranked.position, distance)};
}

// A block divides into teams of `size` threads that lie `spacing` apart. Both are powers of two.
struct Team {
  int size = kBlockSize;
  int spacing = 1;

  __host__ __device__ int teams_per_block() const { return kBlockSize / size; }

  // This thread's place in its team, and that team's place in the block.
  __device__ int member() const { return thread() / spacing % size; }
  __device__ int index() const {
    return thread() % spacing + thread() / (spacing * size) * spacing;
  }

  // Gives each member the combination of all members' values. Every thread of the block must call
  // it, and `combine` must be commutative.
  template <class T, class Combine>
  __device__ T all_reduce(T value, Combine combine) const {
    const int span = size * spacing;
    int distance = spacing;
    for (; distance < span && distance < kWarpSize; distance *= 2) {
      value = combine(value, exchange(value, distance));
    }
    if (distance == span) return value;

    auto& values = shared<T[kBlockSize]>();
    values[thread()] = value;
    __syncthreads();
    const int first = thread() & ~(span - distance);
    value = values[first];
    for (int offset = distance; offset < span; offset += distance) {
      value = combine(value, values[first + offset]);
    }
    __syncthreads();  // The next call writes the same memory.
    return value;
  }

  template <class T>
  __device__ T sum(T value) const {
    return all_reduce(value, [](T a, T b) { return a + b; });
  }

 private:
  static __device__ int thread() { return static_cast<int>(threadIdx.x); }
};

// The sum of term(i) for each i below `count`, by the whole block.
template <class Term>
__device__ auto block_sum(int64_t count, Term term) {
  decltype(term(0)) total = 0;
  for (int64_t i = threadIdx.x; i < count; i += kBlockSize) total += term(i);
  return Team{}.sum(total);
}

}  // namespace hr::cuda
