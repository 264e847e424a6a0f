// The optimizer step, with no word from the host: the search for gradients that are not finite,
// their norm if they are clipped, the decision and the scalars of this update, and then the update
// of many parameters in one launch.
#include <vector>

#include "kernels/accumulation.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/table.cuh"
#include "kernels/cuda/simt/team.cuh"
#include "kernels/optimizer.hpp"

namespace hr::cuda {
namespace {

template <class Entry>
int64_t count_blocks(Queue queue, const std::vector<Table<Entry>>& tables) {
  int64_t blocks = 0;
  for (const Table<Entry>& table : tables) blocks += blocks_for(queue, table.chunks());
  return blocks;
}

// Each block of `kernel` writes one of the count_blocks results.
template <class Entry, class Result>
void reduce_tables(Queue queue, const std::vector<Table<Entry>>& tables,
                   void (*kernel)(Table<Entry>, Result*), Result* results) {
  for (const Table<Entry>& table : tables) {
    const unsigned blocks = blocks_for(queue, table.chunks());
    launch(queue, {blocks}, kernel, table, results);
    results += blocks;
  }
}

struct IndexedSpan : FiniteSpan {
  int64_t index = 0;
};

constexpr int64_t kAllFinite = INT64_MAX;

__device__ int64_t least_in_block(int64_t own) {
  return Team{}.all_reduce(own, [](int64_t a, int64_t b) { return a < b ? a : b; });
}

// `found` gets, for each block, the index of the first span in which it met a bad value.
__global__ void __launch_bounds__(kBlockSize)
    find_non_finite_kernel(const __grid_constant__ Table<IndexedSpan> table, int64_t* found) {
  int64_t first = kAllFinite;
  table.for_each_pack([&](const IndexedSpan& span, Slice slice) {
    for (const float value : load(span.data, slice).lanes) {
      const bool within = fabsf(value) <= span.limit;
      if (!within && first == kAllFinite) first = span.index;
    }
  });
  first = least_in_block(first);
  if (threadIdx.x == 0) found[blockIdx.x] = first;
}

// The fault lies across the bus, so it is read only if there is something to report.
__global__ void __launch_bounds__(kBlockSize)
    report_non_finite_kernel(const int64_t* found, int64_t count, Fault* fault) {
  int64_t first = kAllFinite;
  for (int64_t i = threadIdx.x; i < count; i += kBlockSize) {
    first = found[i] < first ? found[i] : first;
  }
  first = least_in_block(first);
  if (threadIdx.x == 0 && first != kAllFinite && fault->site == 0) {
    *fault = {Fault::kNonFinite, first};
  }
}

// One block, as it seldom has anything to do.
__global__ void __launch_bounds__(kBlockSize)
    roll_back_kernel(const Fault* fault, const std::byte* from, std::byte* to, int64_t bytes) {
  if (fault->site == 0) return;
  for (int64_t i = threadIdx.x; i < bytes; i += kBlockSize) {
    to[i] = from != nullptr ? from[i] : std::byte{};
  }
}

struct Decision {
  bool skip;
  UpdateRule rule;
};

// `sums` gets one sum for each block.
__global__ void __launch_bounds__(kBlockSize)
    sum_squares_kernel(const __grid_constant__ Table<ParameterUpdate> table, double* sums) {
  double sum = 0;
  table.for_each_pack([&](const ParameterUpdate& parameter, Slice slice) {
    for (const double value : load(parameter.gradient, slice).lanes) sum += value * value;
  });
  sum = Team{}.sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// One thread reads the fault, which lies across the bus, on behalf of all.
__global__ void __launch_bounds__(kBlockSize)
    decide_kernel(const __grid_constant__ OptimizerSettings settings, const double* sums,
                  int64_t sum_count, StepState state, const Fault* fault, Decision* decision) {
  const double squared_norm =
      sum_count == 0 ? 0 : block_sum(sum_count, [&](int64_t i) { return sums[i]; });
  if (threadIdx.x != 0) return;
  const bool skip = holds_fault(fault);
  decision->skip = skip;
  if (!skip) decision->rule = update_rule(settings, *state.lr, ++*state.steps, squared_norm);
}

// Returns the new weight. The moments that the parameter lacks are ignored.
__device__ __forceinline__ float updated(const UpdateRule& rule, const ParameterUpdate& parameter,
                                         float weight, float gradient, float& first, float& second,
                                         float& mean) {
  if (rule.kind == OptimizerKind::rmsprop) {
    const bool centered = parameter.mean_gradient != nullptr;
    return rmsprop_update<Math>(rule, centered, weight, gradient, first, second, mean);
  }
  if (rule.kind == OptimizerKind::adagrad)
    return adagrad_update<Math>(rule, weight, gradient, second);
  if (parameter.first_moment == nullptr) return sgd_update(rule, weight, gradient);
  if (parameter.second_moment == nullptr) {
    return momentum_update<Math>(rule, weight, gradient, first);
  }
  return adam_update<Math>(rule, weight, gradient, first, second);
}

__global__ void __launch_bounds__(kBlockSize)
    update_kernel(const __grid_constant__ Table<ParameterUpdate> table, const Decision* decision) {
  if (decision->skip) return;
  const UpdateRule shared = decision->rule;
  table.for_each_pack([&](const ParameterUpdate& parameter, Slice slice) {
    const UpdateRule rule = for_parameter(shared, parameter);
    const bool has_first = parameter.first_moment != nullptr;
    const bool has_second = parameter.second_moment != nullptr;
    const bool has_mean = parameter.mean_gradient != nullptr;
    const Pack<float> weights = load(parameter.weights, slice);
    const Pack<float> gradients = load(parameter.gradient, slice);
    Pack<float> first = has_first ? load(parameter.first_moment, slice) : Pack<float>{};
    Pack<float> second = has_second ? load(parameter.second_moment, slice) : Pack<float>{};
    Pack<float> mean = has_mean ? load(parameter.mean_gradient, slice) : Pack<float>{};
    store(parameter.weights, slice, generate([&](int lane) {
            return updated(rule, parameter, weights.lanes[lane], gradients.lanes[lane],
                           first.lanes[lane], second.lanes[lane], mean.lanes[lane]);
          }));
    if (has_first) store(parameter.first_moment, slice, first);
    if (has_second) store(parameter.second_moment, slice, second);
    if (has_mean) store(parameter.mean_gradient, slice, mean);
  });
}

// A thread for each element, as a pack might span two rows.
void update_rows(Queue queue, const ParameterUpdate& parameter, const Decision* decision) {
  for_each(queue, parameter.count, [=] __device__(int64_t index) {
    const int64_t slot = index / parameter.width;
    if (decision->skip || parameter.rows[slot] < 0) return;
    const int64_t at = (parameter.rows[slot] - slot) * parameter.width + index;
    float first = parameter.first_moment != nullptr ? parameter.first_moment[at] : 0;
    float second = parameter.second_moment != nullptr ? parameter.second_moment[at] : 0;
    float mean = parameter.mean_gradient != nullptr ? parameter.mean_gradient[at] : 0;
    parameter.weights[at] =
        updated(for_parameter(decision->rule, parameter), parameter, parameter.weights[at],
                parameter.gradient[index], first, second, mean);
    if (parameter.first_moment != nullptr) parameter.first_moment[at] = first;
    if (parameter.second_moment != nullptr) parameter.second_moment[at] = second;
    if (parameter.mean_gradient != nullptr) parameter.mean_gradient[at] = mean;
  });
}

void check_finite(const Gpu& gpu, std::span<const FiniteSpan> spans, Fault* fault) {
  std::vector<IndexedSpan> indexed;
  for (const FiniteSpan& span : spans) indexed.push_back({span, std::ssize(indexed)});
  const auto tables = tables_of<IndexedSpan>(indexed);
  if (tables.empty()) return;
  const int64_t blocks = count_blocks(gpu.queue, tables);
  auto* const found = gpu.context.scratch<int64_t>(blocks);
  reduce_tables(gpu.queue, tables, find_non_finite_kernel, found);
  launch(gpu.queue, {1}, report_non_finite_kernel, found, blocks, fault);
}

void roll_back(const Gpu& gpu, const Fault* fault, const std::byte* from, std::byte* to,
               int64_t bytes) {
  if (bytes > 0) launch(gpu.queue, {1}, roll_back_kernel, fault, from, to, bytes);
}

void update(const Gpu& gpu, const OptimizerSettings& settings,
            std::span<const ParameterUpdate> updates, StepState state, const Fault* fault) {
  auto* const decision = gpu.context.scratch<Decision>(1);

  double* sums = nullptr;
  int64_t sum_count = 0;
  if (settings.clip_grad_norm > 0) {
    const auto tables = tables_of(updates);
    sum_count = count_blocks(gpu.queue, tables);
    sums = gpu.context.scratch<double>(sum_count);
    reduce_tables(gpu.queue, tables, sum_squares_kernel, sums);
  }
  launch(gpu.queue, {1}, decide_kernel, settings, sums, sum_count, state, fault, decision);
  std::vector<ParameterUpdate> dense;
  for (const ParameterUpdate& parameter : updates) {
    parameter.width > 0 ? update_rows(gpu.queue, parameter, decision) : dense.push_back(parameter);
  }
  for (const auto& table : tables_of<ParameterUpdate>(dense)) {
    launch(gpu.queue, {blocks_for(gpu.queue, table.chunks())}, update_kernel, table, decision);
  }
}

void gate_update(const Gpu& gpu, const int64_t* steps, int64_t every, const Fault* fault,
                 Fault* gate) {
  for_each(gpu.queue, 1, [=] __device__(int64_t) {
    gate->site = holds_fault(fault) || *steps % every != 0 ? 1 : 0;
  });
}

void mark_rows(const Gpu& gpu, const int64_t* rows, int64_t count, int64_t* used_rows,
               const Fault* fault) {
  for_each(gpu.queue, count, [=] __device__(int64_t slot) {
    const int64_t row = rows != nullptr ? rows[slot] : slot;
    if (row >= 0 && (fault == nullptr || fault->site == 0)) used_rows[row] = row;
  });
}

__global__ void __launch_bounds__(kBlockSize)
    clear_sums_kernel(const __grid_constant__ Table<GradientSum> table, const Fault* gate) {
  if (gate->site != 0) return;
  table.for_each_pack(
      [](const GradientSum& sum, Slice slice) { store(sum.values, slice, Pack<float>{}); });
}

void clear_sums(const Gpu& gpu, std::span<const GradientSum> sums, const Fault* gate) {
  for (const auto& table : tables_of(sums)) {
    launch(gpu.queue, {blocks_for(gpu.queue, table.chunks())}, clear_sums_kernel, table, gate);
  }
  for (const GradientSum& sum : sums) {
    if (sum.width == 0) continue;
    for_each(gpu.queue, sum.count / sum.width,
             [gate, used = sum.used_rows] __device__(int64_t row) {
               if (gate->site == 0) used[row] = -1;
             });
  }
}

const auto kOptimizerKernels = Registrar(BackendKind::cuda)
                                   .add<check_finite>(kernel::check_finite)
                                   .add<roll_back>(kernel::roll_back)
                                   .add<update>(kernel::update)
                                   .add<gate_update>(kernel::gate_update)
                                   .add<mark_rows>(kernel::mark_rows)
                                   .add<clear_sums>(kernel::clear_sums);

}  // namespace
}  // namespace hr::cuda
