#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/accumulation.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

// In blocks of a fixed size, so that the sum does not depend on the number of threads.
double squared_norm(std::span<const ParameterUpdate> updates) {
  double total = 0;
  std::vector<double> sums;
  for (const ParameterUpdate& update : updates) {
    sums.resize(divide_up(update.count, kGrain));
    parallel_tasks(std::ssize(sums), [&](int64_t block) {
      const int64_t first = block * kGrain;
      sums[block] =
          simd().sum_of_squares(update.gradient + first, std::min(kGrain, update.count - first));
    });
    total = std::accumulate(sums.begin(), sums.end(), total);
  }
  return total;
}

void accumulate(RunningMean* mean, const float* values, int64_t count, double weight,
                const float* weight_factor) {
  if (weight_factor != nullptr) weight *= *weight_factor;
  if (weight == 0) return;
  mean->total += weight * std::accumulate(values, values + count, 0.0);
  mean->weight += weight * static_cast<double>(count);
}

void check_finite(std::span<const FiniteSpan> spans, Fault* fault) {
  constexpr int64_t kReadingGrain = 2 * kGrain;  // Only reading is quicker than other work.
  for (int64_t index = 0; index < std::ssize(spans) && fault->site == 0; ++index) {
    const FiniteSpan& span = spans[index];
    std::atomic<bool> finite = true;
    parallel_ranges(span.count, kReadingGrain, [&](int64_t begin, int64_t end) {
      if (!simd().all_within(span.data + begin, end - begin, span.limit)) finite = false;
    });
    if (!finite) *fault = {Fault::kNonFinite, index};
  }
}

void roll_back(const Fault* fault, const std::byte* from, std::byte* to, int64_t bytes) {
  if (fault->site == 0) return;
  from != nullptr ? std::copy_n(from, bytes, to) : std::fill_n(to, bytes, std::byte{});
}

void update_rows(const UpdateRule& rule, const ParameterUpdate& update) {
  const int64_t width = update.width;
  const SimdKernels& table = simd();
  parallel_ranges(update.count / width, grain_for(width), [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      if (update.rows[slot] < 0) continue;
      const auto row_of = [&](float* all) {
        return all != nullptr ? all + update.rows[slot] * width : nullptr;
      };
      table.update(rule,
                   {.weights = row_of(update.weights),
                    .gradient = update.gradient + slot * width,
                    .first_moment = row_of(update.first_moment),
                    .second_moment = row_of(update.second_moment),
                    .mean_gradient = row_of(update.mean_gradient)},
                   0, width);
    }
  });
}

void update(const OptimizerSettings& settings, std::span<const ParameterUpdate> updates,
            StepState state, const Fault* fault) {
  if (holds_fault(fault)) return;
  const double norm = settings.clip_grad_norm > 0 ? squared_norm(updates) : 0;
  const UpdateRule shared = update_rule(settings, *state.lr, ++*state.steps, norm);
  for (const ParameterUpdate& update : updates) {
    const UpdateRule rule = for_parameter(shared, update);
    if (update.width > 0) {
      update_rows(rule, update);
      continue;
    }
    parallel_ranges(update.count, kGrain,
                    [&](int64_t begin, int64_t end) { simd().update(rule, update, begin, end); });
  }
}

void gate_update(const int64_t* steps, int64_t every, const Fault* fault, Fault* gate) {
  gate->site = holds_fault(fault) || *steps % every != 0 ? 1 : 0;
}

void mark_rows(const int64_t* rows, int64_t count, int64_t* used_rows, const Fault* fault) {
  if (holds_fault(fault)) return;
  for (int64_t slot = 0; slot < count; ++slot) {
    const int64_t row = rows != nullptr ? rows[slot] : slot;
    if (row >= 0) used_rows[row] = row;
  }
}

void clear_sums(std::span<const GradientSum> sums, const Fault* gate) {
  if (holds_fault(gate)) return;
  for (const GradientSum& sum : sums) {
    if (sum.width == 0) {
      parallel_ranges(sum.count, kGrain, [&](int64_t begin, int64_t end) {
        std::fill(sum.values + begin, sum.values + end, 0.0F);
      });
      continue;
    }
    for (int64_t row = 0; row < sum.count / sum.width; ++row) {
      if (sum.used_rows[row] < 0) continue;
      std::fill_n(sum.values + row * sum.width, sum.width, 0.0F);
      sum.used_rows[row] = -1;
    }
  }
}

const auto kOptimizerKernels = Registrar(BackendKind::cpu)
                                   .add<accumulate>(kernel::accumulate)
                                   .add<check_finite>(kernel::check_finite)
                                   .add<roll_back>(kernel::roll_back)
                                   .add<update>(kernel::update)
                                   .add<gate_update>(kernel::gate_update)
                                   .add<mark_rows>(kernel::mark_rows)
                                   .add<clear_sums>(kernel::clear_sums);

}  // namespace
}  // namespace hr::cpu
