// A warp's share of a recurrent step's product, with the weights in shared memory.
//
// A step has too few results to give each thread a square tile of its own, so the lanes divide the
// depth instead. Each lane keeps a whole tile of partial sums in registers, and shuffles then add
// them up and deal them out. No warp ever waits for another.
#pragma once

#include "kernels/cuda/recurrent/plan.hpp"
#include "kernels/cuda/recurrent/stage.cuh"

namespace hr::cuda {

template <int Sequences, int SumsPerUnit>
class WarpProduct {
 public:
  // With several sums to a unit, neighbouring lanes take different units and share their loads of
  // the operand. Either way a lane has up to 8 columns: 256 multiply-adds for 16 loads.
  static constexpr int kGroups = SumsPerUnit == 1 ? 1 : 2;
  static constexpr int kLaneUnits = SumsPerUnit == 1 ? 8 : 2;
  static constexpr int kUnits = kGroups * kLaneUnits;
  static constexpr int kDepthLanes = kWarpSize / kGroups;
  static constexpr int kColumns = kLaneUnits * SumsPerUnit;

  // A cell is a unit of a sequence. A lane sums this many, and is dealt at most that many.
  static constexpr int kCells = Sequences * kLaneUnits;
  static constexpr int kDealt = (kCells + kDepthLanes - 1) / kDepthLanes;

  static_assert(kUnitGranule % kUnits == 0 && kDepthGranule % (kDepthLanes * kPackSize) == 0);

  // The weights of kUnits units are packs in the order (round, column, lane), where a lane takes
  // one pack of the depth in each round. So every load is 512 adjacent bytes, free of conflicts.
  static __device__ int rounds(int depth) {
    return (depth + kDepthLanes * kPackSize - 1) / (kDepthLanes * kPackSize);
  }
  static constexpr int kPacksPerRound = kColumns * kWarpSize;

  // Writes this lane's part of a round. weight(sum, unit, k) is zero outside the matrix.
  template <class Weight>
  __device__ void arrange(Pack<float>* round_weights, int round, Weight weight) const {
    const int first = (round * kDepthLanes + depth_lane()) * kPackSize;
#pragma unroll
    for (int column = 0; column < kColumns; ++column) {
      round_weights[column * kWarpSize + lane_] = generate([&](int k) {
        return weight(column % SumsPerUnit, unit_of(column / SumsPerUnit), first + k);
      });
    }
  }

  // Where in the tile this lane's i-th cell lies, if it is dealt any.
  __device__ bool is_dealt() const { return depth_lane() * kCells % kDepthLanes == 0; }
  __device__ int sequence(int i) const { return (first_cell() + i) / kLaneUnits; }
  __device__ int unit(int i) const { return unit_of((first_cell() + i) % kLaneUnits); }
  __device__ const Sums<SumsPerUnit>& sums(int i) const { return sums_[i]; }

  // `operand` has `rows` rows, of which the tile takes the first few. The whole warp calls this.
  __device__ __forceinline__ void multiply(const float* operand, int row_stride, int rows,
                                           int depth, const Pack<float>* weights) {
    const int packs = (depth + kPackSize - 1) / kPackSize;
    operand = settled(operand);
    // Loads past an edge repeat the last row or pack, which spares a branch. Nothing uses them.
    const auto request = [&](int pack) {
      Buffer buffer;
#pragma unroll
      for (int round = 0; round < kBufferRounds; ++round) {
        const int column = std::min(pack + round * kDepthLanes, packs - 1) * kPackSize;
#pragma unroll
        for (int row = 0; row < Sequences; ++row) {
          const uint32_t offset = std::min(row, rows - 1) * row_stride + column;
          load_coherently(operand + offset, buffer.rounds[round][row].lanes);
        }
      }
      return buffer;
    };
    weights += lane_;
    Buffer next = request(depth_lane());
    // Swapping two buffers would save the copy, but ptxas then tracks both with one scoreboard, so
    // that the use of either waits for the loads just issued into the other.
#pragma unroll 1
    for (int pack = depth_lane(); pack < packs; pack += kBufferRounds * kDepthLanes) {
      const Buffer current = next;
      next = request(pack + kBufferRounds * kDepthLanes);
#pragma unroll
      for (int round = 0; round < kBufferRounds; ++round) {
        if (pack + round * kDepthLanes < packs) accumulate(current.rounds[round], weights);
        weights += kPacksPerRound;
      }
    }
    deal<kCells, kWarpSize / 2>();
  }

 private:
  // The operand comes from the L2 cache, into one set of registers while the other is in use.
  static constexpr int kBufferRounds = kWideTile / Sequences;
  struct Buffer {
    Pack<float> rounds[kBufferRounds][Sequences];
  };

  __device__ int depth_lane() const { return lane_ / kGroups; }
  __device__ int first_cell() const { return depth_lane() * kCells / kDepthLanes; }
  __device__ int unit_of(int lane_unit) const { return lane_unit * kGroups + lane_ % kGroups; }

  __device__ __forceinline__ void accumulate(const Pack<float> (&rows)[Sequences],
                                             const Pack<float>* weights) {
#pragma unroll
    for (int column = 0; column < kColumns; ++column) {
      const Pack<float> weight = weights[ptrdiff_t{column} * kWarpSize];
#pragma unroll
      for (int k = 0; k < kPackSize; ++k) {
#pragma unroll
        for (int row = 0; row < Sequences; ++row) {
          sums_[row * kLaneUnits + column / SumsPerUnit].of[column % SumsPerUnit] +=
              rows[row].lanes[k] * weight.lanes[k];
        }
      }
    }
  }

  // Of two lanes `Distance` apart, each gives away half of its cells and adds up the other half.
  // Once one cell is left, both add it up.
  template <int Cells, int Distance>
  __device__ __forceinline__ void deal() {
    constexpr int kHalf = Cells / 2;
    constexpr int kKept = Cells - kHalf;
    const bool upper = (lane_ & Distance) != 0;
#pragma unroll
    for (int cell = 0; cell < kKept; ++cell) {
#pragma unroll
      for (int sum = 0; sum < SumsPerUnit; ++sum) {
        const float low = sums_[cell].of[sum];
        const float high = sums_[cell + kHalf].of[sum];
        sums_[cell].of[sum] =
            (upper ? high : low) + __shfl_xor_sync(kWholeWarp, upper ? low : high, Distance);
      }
    }
    if constexpr (Distance > kGroups) deal<kKept, Distance / 2>();
  }

  int lane_ = static_cast<int>(threadIdx.x % kWarpSize);
  Sums<SumsPerUnit> sums_[kCells] = {};
};

}  // namespace hr::cuda
