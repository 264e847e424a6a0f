// The two ways of running a cell's stages over a range of steps.
#pragma once

#include <cooperative_groups.h>

#include <optional>

#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/recurrent/warp_product.cuh"

namespace hr::cuda {

template <class Pass>
__host__ __device__ int64_t step_at(StepRange steps, int64_t turn) {
  return steps.first + (Pass::kBackward ? steps.count - 1 - turn : turn);
}

// The stepwise path's kernel, after cuBLAS has put the product in `products`.
template <class Stage, class Pass>
struct FinishStage {
  Pass pass;
  int64_t step;
  const float* products;  // (batch, kSums, hidden), or null for zeros.

  __device__ void operator()(int64_t index) const {
    const int64_t hidden = pass.layer.hidden;
    const Spot spot(pass.layer, step, index / hidden, index % hidden);
    Sums<Stage::kSums> sums;
#pragma unroll
    for (int i = 0; i < Stage::kSums; ++i) {
      sums.of[i] = value_or_zero(products, (spot.sequence * Stage::kSums + i) * hidden + spot.unit);
    }
    Stage::finish(pass, spot, Stage::fetch(pass, spot), sums);
  }
};

// One block's part of a stage in the persistent kernel. Its warps share out the tiles.
template <int Sequences, class Stage, class Pass>
class ResidentStage {
 public:
  // Takes its shared memory from `free`, and moves that on.
  __device__ ResidentStage(const Pass& pass, const PersistentPlan& plan, Pack<float>*& free)
      : pass_(pass),
        plan_(plan),
        rounds_(Product::rounds(static_cast<int>(Stage::product(pass, 0).depth))),
        weights_(free) {
    free += unit_tiles() * rounds_ * Product::kPacksPerRound;
  }

  __device__ __forceinline__ void load_weights() const {
    const StepProduct product = Stage::product(pass_, 0);
    const int hidden = static_cast<int>(pass_.layer.hidden);
#pragma unroll 1
    for (int task = warp(); task < unit_tiles() * rounds_; task += kWarps) {
      const auto weight = [&](int sum, int unit_in_tile, int k) {
        const int unit = first_unit(task / rounds_) + unit_in_tile;
        const int index = Pass::kBackward ? k * hidden + unit : (sum * hidden + unit) * hidden + k;
        return unit < hidden && k < product.depth ? product.weights[index] : 0.0F;
      };
      Product().arrange(weights_ + task * Product::kPacksPerRound, task % rounds_, weight);
    }
  }

  // The barrier orders all that the grid wrote before it, in shared and in global memory, before
  // all that is read after it. Within a stage, no thread reads what another writes.
  __device__ __forceinline__ void run(int64_t step) const {
    cooperative_groups::this_grid().sync();
    const int first_sequence = static_cast<int>(blockIdx.y) * plan_.sequences;
#pragma unroll 1
    for (int tile = warp(); tile < plan_.sequences / Sequences * unit_tiles(); tile += kWarps) {
      run_tile(step, first_sequence + tile / unit_tiles() * Sequences, tile % unit_tiles());
    }
  }

 private:
  using Product = WarpProduct<Sequences, Stage::kSums>;
  static constexpr int kWarps = kBlockSize / kWarpSize;

  static __device__ int warp() { return static_cast<int>(threadIdx.x / kWarpSize); }
  __device__ int unit_tiles() const { return plan_.units / Product::kUnits; }
  __device__ int first_unit(int unit_tile) const {
    return static_cast<int>(blockIdx.x) * plan_.units + unit_tile * Product::kUnits;
  }

  __device__ __forceinline__ void run_tile(int64_t step, int first_sequence, int unit_tile) const {
    const Recurrence& layer = pass_.layer;
    const int sequences = static_cast<int>(layer.batch) - first_sequence;
    const int units = static_cast<int>(layer.hidden) - first_unit(unit_tile);
    if (sequences <= 0 || units <= 0) return;

    // A lane's cells are units of one sequence.
    Product tile;
    Spot spot(layer, step, first_sequence + std::min(tile.sequence(0), sequences - 1), 0);
    decltype(Stage::fetch(pass_, spot)) fetched[Product::kDealt] = {};
#pragma unroll
    for (int i = 0; i < Product::kDealt; ++i) {
      spot.unit = first_unit(unit_tile) + tile.unit(i);
      if (owns(tile, i, sequences, units)) fetched[i] = Stage::fetch(pass_, spot);
    }
    const StepProduct product = Stage::product(pass_, step);
    if (product.operand != nullptr) {
      tile.multiply(product.operand + first_sequence * product.row_stride,
                    static_cast<int>(product.row_stride), sequences,
                    static_cast<int>(product.depth),
                    weights_ + unit_tile * rounds_ * Product::kPacksPerRound);
    }
#pragma unroll
    for (int i = 0; i < Product::kDealt; ++i) {
      spot.unit = first_unit(unit_tile) + tile.unit(i);
      if (owns(tile, i, sequences, units)) Stage::finish(pass_, spot, fetched[i], tile.sums(i));
    }
  }

  static __device__ bool owns(const Product& tile, int i, int sequences, int units) {
    return tile.is_dealt() && tile.sequence(i) < sequences && tile.unit(i) < units;
  }

  const Pass& pass_;
  const PersistentPlan& plan_;
  int rounds_;
  Pack<float>* weights_;
};

template <int Sequences, class Pass, class... Stages>
__global__ void __launch_bounds__(kBlockSize, 1)
    persistent_kernel(const __grid_constant__ Pass pass,
                      const __grid_constant__ PersistentPlan plan, StepRange steps) {
  auto* free = dynamic_shared<Pack<float>>();
  (ResidentStage<Sequences, Stages, Pass>(pass, plan, free).load_weights(), ...);
  for (int64_t turn = 0; turn < steps.count; ++turn) {
    free = dynamic_shared<Pack<float>>();
    (ResidentStage<Sequences, Stages, Pass>(pass, plan, free).run(step_at<Pass>(steps, turn)), ...);
  }
}

struct Sweep {
  const Gpu& gpu;
  std::optional<PersistentPlan> plan;
  float* products;  // (batch, gates * hidden) of workspace, unless there is a plan.

  template <class... Stages, class Pass>
  void run(const Pass& pass, StepRange steps) const {
    if (plan) return run_persistently<Stages...>(pass, *plan, steps);
    for (int64_t turn = 0; turn < steps.count; ++turn) {
      (run_stage<Stages>(pass, step_at<Pass>(steps, turn)), ...);
    }
  }

 private:
  template <class Stage, class Pass>
  void run_stage(const Pass& pass, int64_t step) const {
    const Recurrence& layer = pass.layer;
    const StepProduct product = Stage::product(pass, step);
    const bool multiplies = product.operand != nullptr;
    if (multiplies) {
      // cuBLAS rounds the state as it reads it, where kernel::gemm would take a launch for that.
      gpu.blas.multiply(gpu.queue,
                        {.m = layer.batch,
                         .n = Stage::kSums * layer.hidden,
                         .k = product.depth,
                         .a = {product.operand, product.row_stride},
                         .b = {product.weights, layer.hidden, !Pass::kBackward},
                         .c = products,
                         .c_row_stride = Stage::kSums * layer.hidden},
                        gpu.product_precision());
    }
    for_each(gpu.queue, layer.batch * layer.hidden,
             FinishStage<Stage, Pass>{pass, step, multiplies ? products : nullptr});
  }

  template <class... Stages, class Pass>
  void run_persistently(const Pass& pass, const PersistentPlan& chosen, StepRange steps) const {
    auto* const kernel = chosen.tile == kWideTile ? persistent_kernel<kWideTile, Pass, Stages...>
                                                  : persistent_kernel<kNarrowTile, Pass, Stages...>;
    // Always the device's limit, so that threads with different plans cannot undo each other.
    gpu.queue.context.run("give a kernel its shared memory", [&] {
      return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  static_cast<int>(gpu.queue.context.most_shared_bytes()));
    });
    const Grid grid{.blocks = dim3(chosen.unit_blocks, chosen.sequence_blocks),
                    .dynamic_shared_bytes = static_cast<size_t>(chosen.shared_bytes),
                    .cooperative = true};
    launch(gpu.queue, grid, kernel, pass, chosen, steps);
  }
};

}  // namespace hr::cuda
