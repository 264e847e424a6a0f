// Work along one axis. Each line of elements along it goes to a team, which is laid out so that a
// warp's accesses are contiguous: along the line if the axis is the last, and else across lines.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/cuda/simt/pack.cuh"
#include "kernels/cuda/simt/team.cuh"
#include "kernels/reductions.hpp"

namespace hr::cuda {

// One member's view of its team's line. Teams past the last line get one that does not exist and
// has no extent, since they must still take part in all_reduce.
struct Line {
  Team team;
  bool exists;
  int64_t index;  // Into (outer, inner).
  int64_t outer;
  int64_t first;  // The offset of its first element.
  int64_t stride;
  int64_t extent;

  // True for one thread of each line.
  __device__ bool leads() const { return exists && team.member() == 0; }

  // Calls visit(slice, position) for this member's share of the positions [begin, end).
  template <class Visit>
  __device__ __forceinline__ void for_each_pack(int64_t begin, int64_t end, Visit visit) const {
    const int step = team.size * kPackSize;
    for (int64_t at = begin + int64_t{team.member()} * kPackSize; at < end; at += step) {
      visit(Slice{first + at * stride, stride, pack_size(end - at)}, at);
    }
  }

  // The first position of the largest of the first `length` values, NaN counting as largest.
  __device__ int64_t argmax(const float* x, int64_t length) const {
    const auto better = [](Ranked a, Ranked b) {
      const bool tie = !beats(a.value, b.value) && !beats(b.value, a.value);
      return (tie ? b.position < a.position : beats(b.value, a.value)) ? b : a;
    };
    Ranked best{-INFINITY, 0};
    for_each_pack(0, length, [&](Slice slice, int64_t position) {
      const Pack<float> values = load(x, slice, -INFINITY);
      for_each_lane(kPackSize, [&](int lane) {
        if (beats(values.lanes[lane], best.value)) best = {values.lanes[lane], position + lane};
      });
    });
    return team.all_reduce(best, better).position;
  }
};

// Few lines get large teams, to occupy the device; many get small ones, which combine less.
inline Team team_for(Queue queue, Axis axis) {
  constexpr int64_t kThreadsPerMultiprocessor = 2048;
  constexpr int64_t kPacksPerMember = 4;
  const auto power_of_two = [](int64_t wanted, int64_t most) {
    return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(wanted, 1, most)));
  };
  const int spacing = power_of_two(axis.inner, kWarpSize);
  const int64_t packs = runs_of(kPackSize, axis.extent);
  const int64_t to_fill_device =
      kThreadsPerMultiprocessor * queue.context.multiprocessors() / (axis.outer * axis.inner);
  const int64_t wanted = std::max(runs_of(kPacksPerMember, packs), std::min(packs, to_fill_device));
  return {power_of_two(wanted, kBlockSize / spacing), spacing};
}

template <int LeastBlocks, class Body>
__global__ void __launch_bounds__(kBlockSize, LeastBlocks)
    for_each_line_kernel(Axis axis, Team team, const __grid_constant__ Body body) {
  const int64_t lines = axis.outer * axis.inner;
  const int64_t per_block = team.teams_per_block();
  for (int64_t base = blockIdx.x * per_block; base < lines; base += gridDim.x * per_block) {
    const int64_t index = base + team.index();
    const bool exists = index < lines;
    const int64_t outer = axis.inner == 1 ? index : index / axis.inner;
    const int64_t first = outer * (axis.extent - 1) * axis.inner + index;
    body(Line{team, exists, index, outer, first, axis.inner, exists ? axis.extent : 0});
  }
}

inline unsigned blocks_for(Queue queue, Axis axis) {
  const int per_block = team_for(queue, axis).teams_per_block();
  return blocks_for(queue, runs_of(per_block, axis.outer * axis.inner));
}

// Queues body(line) for every line, `parts` times over; blockIdx.y tells those apart.
// Left to itself, the assembler may spill a large body's registers to fit more blocks on a
// multiprocessor. `LeastBlocks` tells it how few will do.
template <int LeastBlocks = 0, class Body>
void for_each_line(Queue queue, Axis axis, const Body& body, unsigned parts = 1) {
  if (axis.outer == 0 || axis.inner == 0) return;
  launch(queue, {dim3(blocks_for(queue, axis), parts)}, for_each_line_kernel<LeastBlocks, Body>,
         axis, team_for(queue, axis), body);
}

}  // namespace hr::cuda
