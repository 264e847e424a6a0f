// A thread works on four elements at a time, moved in one instruction where their layout allows.
// Which thread gets which element never depends on alignment, so neither do a sum's bits.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cuda/simt/launch.cuh"

namespace hr::cuda {

inline constexpr int kPackSize = 4;

template <class T>
struct alignas(sizeof(T) < 4 ? sizeof(T) * kPackSize : 16) Pack {
  T lanes[kPackSize];
};

// The elements at first, first + stride, ... that a pack stands for.
struct Slice {
  int64_t first;
  int64_t stride;
  int size;  // 1 to kPackSize.
};

// The size of the pack that starts `remaining` elements before the end.
__device__ inline int pack_size(int64_t remaining) {
  return remaining < kPackSize ? static_cast<int>(remaining) : kPackSize;
}

// Calls visit(lane), with the loop unrolled so that packs stay in registers.
template <class Visit>
__device__ __forceinline__ void for_each_lane(int size, Visit visit) {
#pragma unroll
  for (int lane = 0; lane < kPackSize; ++lane) {
    if (lane < size) visit(lane);
  }
}

template <class T>
__device__ bool is_whole_pack(const T* data, Slice slice) {
  return slice.size == kPackSize && slice.stride == 1 &&
         reinterpret_cast<uintptr_t>(data + slice.first) % alignof(Pack<T>) == 0;
}

// Lanes past the slice's size get `filler`.
template <class T>
__device__ __forceinline__ Pack<T> load(const T* data, Slice slice, T filler = {}) {
  if (is_whole_pack(data, slice)) return *reinterpret_cast<const Pack<T>*>(data + slice.first);
  Pack<T> pack{{filler, filler, filler, filler}};
  for_each_lane(slice.size,
                [&](int lane) { pack.lanes[lane] = data[slice.first + lane * slice.stride]; });
  return pack;
}

template <class T>
__device__ __forceinline__ void store(T* data, Slice slice, const Pack<T>& pack) {
  if (is_whole_pack(data, slice)) {
    if constexpr (std::is_same_v<T, float>) {
      store_at_once(data + slice.first, pack.lanes);
    } else {
      *reinterpret_cast<Pack<T>*>(data + slice.first) = pack;
    }
    return;
  }
  for_each_lane(slice.size,
                [&](int lane) { data[slice.first + lane * slice.stride] = pack.lanes[lane]; });
}

// The pack of make(lane).
template <class Make>
__device__ __forceinline__ auto generate(Make make) {
  return Pack<decltype(make(0))>{{make(0), make(1), make(2), make(3)}};
}

// `function` of the packs, lane by lane.
template <class Function, class... T>
__device__ __forceinline__ auto map(Function function, const Pack<T>&... packs) {
  return generate([&](int lane) { return function(packs.lanes[lane]...); });
}

__device__ inline float sum_of(const Pack<float>& pack) {
  return (pack.lanes[0] + pack.lanes[1]) + (pack.lanes[2] + pack.lanes[3]);
}

template <class Body>
struct PackLoop {
  int64_t count;
  Body body;

  __device__ void operator()(int64_t pack) const {
    body(Slice{pack * kPackSize, 1, pack_size(count - pack * kPackSize)});
  }
};

// Queues body(slice) for each pack of `count` contiguous elements.
template <class Body>
void for_each_pack(Queue queue, int64_t count, const Body& body) {
  for_each(queue, runs_of(kPackSize, count), PackLoop<Body>{count, body});
}

}  // namespace hr::cuda
