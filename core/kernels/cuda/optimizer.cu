// The optimizer step, with no word from the host: the gradients' norm if they are clipped, then the
// decision and the scalars of this update, then the update of many parameters in one launch.
#include <vector>

#include "kernels/cuda/cuda_kernels.hpp"
#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/team.cuh"
#include "kernels/optimizer_formulas.hpp"

namespace hr::cuda {
namespace {

// The parameters of one launch, passed by value, and cut into chunks of one pack for each thread.
struct Table {
  static constexpr int kCapacity = 32;
  static constexpr int64_t kChunk = int64_t{kBlockSize} * kPackSize;

  int size = 0;
  int64_t first_chunk[kCapacity + 1] = {};
  ParameterUpdate parameters[kCapacity];

  __host__ __device__ int64_t chunks() const { return first_chunk[size]; }

  // Calls visit(parameter, slice) for this thread's share.
  template <class Visit>
  __device__ __forceinline__ void for_each_pack(Visit visit) const {
    int entry = 0;
    for (int64_t chunk = blockIdx.x; chunk < chunks(); chunk += gridDim.x) {
      while (chunk >= first_chunk[entry + 1]) ++entry;
      const ParameterUpdate& parameter = parameters[entry];
      const int64_t at = (chunk - first_chunk[entry]) * kChunk + int64_t{threadIdx.x} * kPackSize;
      if (at < parameter.count) visit(parameter, Slice{at, 1, pack_size(parameter.count - at)});
    }
  }
};

std::vector<Table> tables_of(std::span<const ParameterUpdate> updates) {
  std::vector<Table> tables;
  for (const ParameterUpdate& update : updates) {
    if (update.count == 0) continue;
    if (tables.empty() || tables.back().size == Table::kCapacity) tables.emplace_back();
    Table& table = tables.back();
    table.first_chunk[table.size + 1] = table.chunks() + runs_of(Table::kChunk, update.count);
    table.parameters[table.size++] = update;
  }
  return tables;
}

struct Decision {
  bool skip;
  UpdateRule rule;
};

// `sums` gets one sum for each block.
__global__ void __launch_bounds__(kBlockSize)
    sum_squares_kernel(const __grid_constant__ Table table, double* sums) {
  double sum = 0;
  table.for_each_pack([&](const ParameterUpdate& parameter, Slice slice) {
    for (const double value : load(parameter.gradient, slice).lanes) sum += value * value;
  });
  sum = Team{}.sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// One thread reads the fault, which lies across the bus, on behalf of all.
__global__ void __launch_bounds__(kBlockSize)
    decide_kernel(OptimizerSettings settings, const double* sums, int64_t sum_count, int64_t* steps,
                  const Fault* fault, Decision* decision) {
  const double squared_norm =
      sum_count == 0 ? 0 : block_sum(sum_count, [&](int64_t i) { return sums[i]; });
  if (threadIdx.x != 0) return;
  const bool skip = fault != nullptr && fault->site != 0;
  decision->skip = skip;
  if (!skip) decision->rule = update_rule(settings, ++*steps, squared_norm);
}

__global__ void __launch_bounds__(kBlockSize)
    update_kernel(const __grid_constant__ Table table, const Decision* decision) {
  if (decision->skip) return;
  const UpdateRule rule = decision->rule;
  table.for_each_pack([&](const ParameterUpdate& parameter, Slice slice) {
    const bool has_first = parameter.first_moment != nullptr;
    const bool has_second = parameter.second_moment != nullptr;
    const Pack<float> weights = load(parameter.weights, slice);
    const Pack<float> gradients = load(parameter.gradient, slice);
    Pack<float> first = has_first ? load(parameter.first_moment, slice) : Pack<float>{};
    Pack<float> second = has_second ? load(parameter.second_moment, slice) : Pack<float>{};
    const auto updated = [&](int lane) {
      const float weight = weights.lanes[lane];
      const float gradient = gradients.lanes[lane];
      if (!has_first) return sgd_update(rule, weight, gradient);
      if (!has_second) return momentum_update(rule, weight, gradient, first.lanes[lane]);
      return adam_update<Math>(rule, weight, gradient, first.lanes[lane], second.lanes[lane]);
    };
    store(parameter.weights, slice, generate(updated));
    if (has_first) store(parameter.first_moment, slice, first);
    if (has_second) store(parameter.second_moment, slice, second);
  });
}

}  // namespace

void CudaKernels::update(const OptimizerSettings& settings,
                         std::span<const ParameterUpdate> updates, int64_t* steps,
                         const Fault* fault) {
  const std::vector<Table> tables = tables_of(updates);
  const auto blocks = [&](const Table& table) { return blocks_for(queue_, table.chunks()); };
  const auto decision = scratch<Decision>(1);

  std::shared_ptr<double> sums;
  int64_t sum_count = 0;
  if (settings.clip_grad_norm > 0) {
    for (const Table& table : tables) sum_count += blocks(table);
    sums = scratch<double>(sum_count);
    double* next = sums.get();
    for (const Table& table : tables) {
      launch(queue_, {blocks(table)}, sum_squares_kernel, table, next);
      next += blocks(table);
    }
  }
  launch(queue_, {1}, decide_kernel, settings, sums.get(), sum_count, steps, fault, decision.get());
  for (const Table& table : tables) {
    launch(queue_, {blocks(table)}, update_kernel, table, decision.get());
  }
}

}  // namespace hr::cuda
