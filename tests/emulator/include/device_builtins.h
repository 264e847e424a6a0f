// What nvcc gives to device code, for the host compiler. __shared__ is left out on purpose: kernels
// use shared<T>() from intrinsics.cuh.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}
};

// One emulated thread runs at a time in the whole process, so these are plain variables.
inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

// Each of these suspends the calling thread until the others have arrived.
void block_barrier(int line);
void grid_barrier();
uint64_t warp_exchange(unsigned mask, uint64_t bits, unsigned source_lane);

unsigned lane();
void* shared_bytes(const void* key, size_t bytes);
void* dynamic_shared_bytes();

// These fail unless the device's address is a multiple of the size.
void load_vector(const void* from, void* to, size_t bytes);
void store_vector(const void* from, void* to, size_t bytes);

template <class T>
T& shared_variable() {
  static char key;
  return *static_cast<T*>(shared_bytes(&key, sizeof(T)));
}

// A lane whose source lies outside the warp keeps its own value.
template <class T>
T shuffle(unsigned mask, T value, unsigned source_lane) {
  static_assert(std::is_arithmetic_v<T>);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = warp_exchange(mask, bits, source_lane < 32 ? source_lane : lane());
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace emulator

inline void __syncthreads(int line = __builtin_LINE()) { emulator::block_barrier(line); }

inline void __syncwarp(unsigned mask = ~0U) { emulator::warp_exchange(mask, 0, emulator::lane()); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source_lane) {
  return emulator::shuffle(mask, value, source_lane & 31);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_bits) {
  return emulator::shuffle(mask, value, emulator::lane() ^ lane_bits);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  return emulator::shuffle(mask, value, emulator::lane() - distance);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  return emulator::shuffle(mask, value, emulator::lane() + distance);
}
// NOLINTEND(bugprone-reserved-identifier)
