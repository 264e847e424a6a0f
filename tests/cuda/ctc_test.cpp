#include "kernels/ctc.hpp"

#include <array>

#include "check.hpp"
#include "comparison.hpp"

using namespace hr;
using namespace hr::test;

namespace {

int64_t* integers(Side& side, int64_t count, int64_t low, int64_t high) {
  return static_cast<int64_t*>(
      side.random(DType::int64, count, static_cast<float>(low), static_cast<float>(high)));
}

// The forward variables are not compared, since a mantissa near 2 may round either way.
void run_both_passes(Side& side, Ctc task) {
  const int64_t rows = task.batch * task.steps;
  task.log_probs = side.random(rows * task.classes, -5, 0);
  const Tensor saved = Tensor::empty(DType::float32, {rows, most_states(task), 2}, side.device());
  auto* const alphas = saved.data<float>();
  kernel::check_ctc_targets(side.kernels, task, {side.fault(), 1}, {side.fault(), 2});
  kernel::ctc_forward(side.kernels, task, side.output(task.batch), alphas);
  kernel::ctc_backward(side.kernels, task, alphas, side.random(task.batch),
                       side.output(rows * task.classes));
}

// Fewer states than a warp and more than a block, and more sequences than a grid has blocks.
TEST(ctc_of_any_size) {
  for (const auto& [batch, steps, labels] : {std::array<int64_t, 3>{0, 3, 2},
                                             {2, 0, 0},
                                             {3, 9, 4},
                                             {2, 40, 17},
                                             {2, 6, 300},
                                             {150, 3, 1}}) {
    compare(concat(batch, " x ", steps, " x ", labels), 1e-5, [&](Side& side) {
      run_both_passes(side, {.targets = integers(side, batch * labels, 1, 6),
                             .input_lengths = integers(side, batch, steps / 2, steps + 1),
                             .target_lengths = integers(side, batch, 0, labels + 1),
                             .batch = batch,
                             .steps = steps,
                             .classes = 6,
                             .labels = labels});
    });
  }
}

TEST(ctc_stays_in_bounds_and_reports_the_first_bad_target) {
  compare("targets", 1e-5, [](Side& side) {
    run_both_passes(side, {.targets = side.put<int64_t>({1, 99, 2, INT64_MIN, 0, 4}),
                           .input_lengths = side.put<int64_t>({-1, INT64_MAX, 4}),
                           .target_lengths = side.put<int64_t>({1, 3, 2}),
                           .batch = 3,
                           .steps = 5,
                           .classes = 4,
                           .labels = 2});
  });
}

}  // namespace
