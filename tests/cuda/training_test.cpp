// Matrix products and optimizers.
#include <cmath>

#include "check.hpp"
#include "comparison.hpp"
#include "kernels/functions.hpp"
#include "kernels/gemm.hpp"
#include "kernels/losses.hpp"
#include "kernels/optimizer.hpp"

using namespace hr;
using namespace hr::test;

namespace {

// Its rows are padded, and it is shared between the batches if `batches` is 0.
MatrixOperand operand(Side& side, int64_t rows, int64_t columns, bool transposed, int64_t batches) {
  const int64_t row_stride = (transposed ? rows : columns) + 3;
  const int64_t size = (transposed ? columns : rows) * row_stride;
  return {side.random(size * std::max<int64_t>(batches, 1), -1, 1), row_stride, transposed,
          batches > 0 ? size : 0};
}

std::vector<ParameterUpdate> parameters_for(Side& side, const OptimizerSettings& settings,
                                            const std::vector<int64_t>& counts) {
  const bool has_first = is_adam(settings.kind) || settings.momentum != 0;
  const bool has_second = settings.kind != OptimizerKind::sgd;
  std::vector<ParameterUpdate> updates;
  updates.reserve(counts.size());
  for (const int64_t count : counts) {
    updates.push_back(
        {.weights = side.random(count),
         .gradient = side.random(count),
         .first_moment = has_first ? side.random(count) : nullptr,
         .second_moment = has_second ? side.random(count, 0.1F, 1) : nullptr,
         .count = count,
         .mean_gradient = settings.centered ? side.random(count, -0.1F, 0.1F) : nullptr,
         .lr_scale = updates.size() % 2 == 0 ? 1 : 0.5,
         .weight_decay = settings.weight_decay});
  }
  return updates;
}

}  // namespace

TEST(products_in_every_layout) {
  const int64_t sizes[][4] = {{1, 1, 1, 1}, {5, 7, 3, 1}, {33, 10, 65, 1}, {4, 9, 6, 3},
                              {0, 3, 2, 1}, {3, 0, 2, 1}, {3, 5, 0, 2},    {3, 5, 2, 0}};
  for (const auto& size : sizes) {
    const auto multiply = [&](Side& side) {
      const auto [m, n, k, batches] = size;
      for (int options = 0; options < 16; ++options) {
        const bool fused = (options & 8) != 0;
        kernel::gemm(side.kernels,
                     {.m = m,
                      .n = n,
                      .k = k,
                      .a = operand(side, m, k, (options & 1) != 0, batches),
                      .b = operand(side, k, n, (options & 2) != 0, fused ? 0 : batches),
                      .c = side.random(batches * m * (n + 2)),
                      .c_row_stride = n + 2,
                      .batches = batches,
                      .c_batch_stride = m * (n + 2),
                      .accumulate = (options & 4) != 0,
                      .bias = fused ? side.random(n) : nullptr,
                      .activation = {options % 3 == 0 ? Unary::tanh : Unary::identity}});
      }
    };
    compare(concat(size[0], " x ", size[1], " x ", size[2]), 1e-5, multiply, true);
  }
}

TEST(optimizers_update_many_parameters) {
  const OptimizerSettings cases[] = {
      {.lr = 0.1},
      {.lr = 0.1, .weight_decay = 0.01, .momentum = 0.9, .clip_grad_norm = 1e9},
      {.nesterov = true, .lr = 0.1, .momentum = 0.9, .clip_grad_norm = 20},
      {.kind = OptimizerKind::adam, .lr = 0.1, .weight_decay = 0.01},
      {.kind = OptimizerKind::rmsprop, .lr = 0.01},
      {.kind = OptimizerKind::rmsprop, .centered = true, .lr = 0.01, .momentum = 0.5},
      {.kind = OptimizerKind::adagrad, .lr = 0.1, .weight_decay = 0.01, .lr_decay = 0.1},
      {.momentum = 0.9, .schedule = {.kind = ScheduleKind::one_cycle, .total_steps = 9}},
      {.kind = OptimizerKind::adamw, .lr = 0.1, .weight_decay = 0.1, .clip_grad_norm = 20},
  };
  std::vector<int64_t> counts(std::begin(kCounts), std::end(kCounts));
  counts.resize(40, 7);  // More than one launch takes.
  for (const OptimizerSettings& settings : cases) {
    const bool is_last = &settings == std::end(cases) - 1;
    if (is_last) counts.push_back(kManyElements);
    compare(concat("case ", &settings - cases), 2e-6, [&](Side& side) {
      auto updates = parameters_for(side, settings, counts);
      ParameterUpdate& table = updates.emplace_back(parameters_for(side, settings, {70}).front());
      table.rows = side.put<int64_t>({9, -1, 0, 4});
      table.width = 7;
      table.count = 28;
      const StepState state{side.put<int64_t>({4}), side.put<double>({settings.lr})};
      kernel::update(side.kernels, settings, updates, state, nullptr);
      kernel::update(side.kernels, settings, updates, state, side.fault());
    });
  }
}

TEST(the_first_span_that_is_not_finite_is_reported) {
  std::vector<int64_t> counts(std::begin(kCounts), std::end(kCounts));
  counts.resize(40, 7);  // More than one launch takes.
  counts.push_back(kManyElements);
  for (const float bad : {NAN, -NAN, INFINITY, -INFINITY, -5.0F, 4.0F}) {
    for (const int64_t first_bad : {1, 5, 7, 39, 40}) {
      compare(concat(bad, " from span ", first_bad), 0, [&](Side& side) {
        std::vector<FiniteSpan> spans;
        for (const int64_t count : counts) {
          std::vector<float> values = side.draw(count);
          if (std::ssize(spans) >= first_bad) values[(count - 1) / (1 + first_bad % 2)] = bad;
          spans.push_back({side.put(values), count, std::isfinite(bad) ? 4 : FLT_MAX});
        }
        Fault* fault = side.fault();
        kernel::check_finite(side.kernels, spans, fault);
        if (side.device().is_host()) {
          CHECK(fault->site == (bad == 4 ? 0 : Fault::kNonFinite));
          CHECK(fault->value == (bad == 4 ? 0 : first_bad));
        }
        const auto bytes = [&] { return reinterpret_cast<std::byte*>(side.random(300)); };
        std::byte* before = bytes();
        kernel::roll_back(side.kernels, fault, before, bytes(), 1200);
        kernel::roll_back(side.kernels, fault, nullptr, bytes(), 1200);
      });
    }
  }
}

TEST(a_fault_skips_the_update) {
  compare("skipped", 0, [](Side& side) {
    const OptimizerSettings settings{.kind = OptimizerKind::adam, .clip_grad_norm = 1};
    Fault* fault = side.fault();
    kernel::check_lengths(side.kernels, side.put<int64_t>({-1}), 1, 5, {fault, 1});
    kernel::update(side.kernels, settings, parameters_for(side, settings, {5, 300}),
                   {side.put<int64_t>({4}), side.put<double>({settings.lr})}, fault);
  });
}
