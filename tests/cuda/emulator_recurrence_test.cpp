// Which path a recurrent layer takes, and what each one queues.
#include <string_view>

#include "emulator_fixture.hpp"
#include "kernels/cuda/recurrent/plan.hpp"
#include "recurrence_cases.hpp"

using namespace hr;
using namespace hr::cuda;
using namespace hr::test;

namespace {

constexpr Chip kH100{132, 227 << 10, true};
constexpr Chip kA100{108, 163 << 10, true};
constexpr Chip kT4{40, 64 << 10, true};

Recurrence sized(Cell cell, int64_t batch, int64_t steps, int64_t hidden) {
  return {.cell = cell, .batch = batch, .steps = steps, .features = 3, .hidden = hidden};
}

bool persists(const Chip& chip, Cell cell, int64_t batch, int64_t steps, int64_t hidden) {
  return plan_recurrence(sized(cell, batch, steps, hidden), chip, RecurrencePath::automatic)
      .has_value();
}

struct Queued {
  int cooperative_kernels;
  int kernels;
  int products;
  int downloads;

  bool operator==(const Queued&) const = default;
};

Queued queued_by(const RecurrenceCase& test) {
  const Emulated gpu;
  Side side(gpu.device, 0);
  hr_emulator_begin_timeline();
  test(side);
  const std::string_view timeline = hr_emulator_end_timeline();
  gpu.device.synchronize();
  const auto count = [&](std::string_view kind) {
    const std::string quoted = concat('"', kind, '"');
    int found = 0;
    for (size_t at = 0; (at = timeline.find(quoted, at)) != std::string_view::npos; ++at) ++found;
    return found;
  };
  return {count("cooperative_kernel"), count("kernel"), count("gemm"), count("download")};
}

}  // namespace

TEST(the_persistent_path_is_one_launch_each_way_however_many_steps) {
  for (const Cell cell : kCells) {
    const Queued brief = queued_by({sized(cell, 2, 2, 9), {2, 1}});
    CHECK_EQUAL(brief.cooperative_kernels, 2);
    CHECK_EQUAL(brief.downloads, 0);
    CHECK(queued_by({sized(cell, 2, 6, 9), {6, 1}}) == brief);
  }
}

TEST(the_stepwise_path_is_a_product_and_a_kernel_for_each_step) {
  const ForcedPath forced("stepwise");
  for (const Cell cell : kCells) {
    const Queued brief = queued_by({sized(cell, 2, 2, 9), {2, 1}});
    const Queued longer = queued_by({sized(cell, 2, 3, 9), {3, 1}});
    const int stages_both_ways = cell == Cell::gru_reset_first ? 4 : 2;
    CHECK_EQUAL(longer.kernels - brief.kernels, stages_both_ways);
    CHECK_EQUAL(longer.products - brief.products, stages_both_ways);
    CHECK_EQUAL(longer.cooperative_kernels, 0);
    CHECK_EQUAL(longer.downloads, 0);
  }
}

TEST(weights_that_do_not_fit_take_the_stepwise_path) {
  const RecurrenceCase too_wide{sized(Cell::lstm, 1, 2, 129)};
  CHECK_EQUAL(queued_by({sized(Cell::lstm, 1, 2, 128)}).cooperative_kernels, 2);
  CHECK_EQUAL(queued_by(too_wide).cooperative_kernels, 0);
  const ForcedPath forced("persistent");
  CHECK_FAILS(Code::value, "a hidden size of 129", queued_by(too_wide));
}

TEST(inference_takes_its_steps_in_chunks) {
  const Queued queued = queued_by({.sizes = sized(Cell::tanh, 1, 257, 2), .training = false});
  CHECK_EQUAL(queued.products, 2);
  CHECK_EQUAL(queued.cooperative_kernels, 2);
}

TEST(an_unknown_path_is_refused) {
  const ForcedPath forced("fast");
  CHECK_FAILS(Code::value, "must be auto, stepwise or persistent",
              queued_by({sized(Cell::gru, 1, 2, 2)}));
}

// docs/internals/cuda.md states these.
TEST(the_persistent_path_ends_where_the_docs_say) {
  const auto check_widest = [](const Chip& chip, Cell cell, int64_t hidden) {
    CHECK(persists(chip, cell, 1, 25, hidden));
    CHECK(!persists(chip, cell, 1, 25, hidden + 1));
  };
  check_widest(kH100, Cell::lstm, 1056);
  check_widest(kH100, Cell::gru, 1152);
  check_widest(kH100, Cell::tanh, 2304);
  check_widest(kA100, Cell::lstm, 864);
  check_widest(kA100, Cell::gru, 864);
  check_widest(kA100, Cell::tanh, 1728);
  CHECK(persists(kH100, Cell::lstm, 66, 25, 1024));
  CHECK(!persists(kH100, Cell::lstm, 67, 25, 1024));
  CHECK(!persists(kH100, Cell::lstm, 1, 1, 256));
  CHECK(!persists({132, 227 << 10, false}, Cell::lstm, 16, 25, 512));
}

TEST(every_plan_covers_its_layer_and_fits_its_chip) {
  int plans = 0;
  for (const Chip& chip : {kH100, kA100, kT4}) {
    for (const int64_t batch : {1, 2, 5, 16, 63, 128, 1001}) {
      for (int64_t hidden = 1; hidden < 1200; hidden += 7) {
        const Recurrence layer = sized(Cell::lstm, batch, 25, hidden);
        const auto plan = plan_recurrence(layer, chip, RecurrencePath::automatic);
        if (!plan) continue;
        ++plans;
        CHECK(plan->unit_blocks * plan->sequence_blocks <= chip.multiprocessors);
        CHECK(plan->shared_bytes <= chip.shared_bytes);
        CHECK(plan->units % kUnitGranule == 0 && plan->sequences % plan->tile == 0);
        CHECK_EQUAL(runs_of(plan->units, hidden), plan->unit_blocks);
        CHECK_EQUAL(runs_of(plan->sequences, batch), plan->sequence_blocks);
      }
    }
  }
  CHECK(plans > 1000);
}
