// Sizes that follow from the chip, so that each of its multiprocessors has work.
#include "check.hpp"
#include "convolution_cases.hpp"
#include "kernels/cuda/device/cuda_device.hpp"
#include "kernels/cuda/recurrent/plan.hpp"
#include "kernels/reductions.hpp"
#include "recurrence_cases.hpp"

using namespace hr;
using namespace hr::test;

namespace {

const cuda::Context& context() { return cuda::cuda_device(0).queue(Stream::compute).context; }

void compare_persistent_path(const Recurrence& layer) {
  const ForcedPath forced("persistent");
  compare(concat("cell ", static_cast<int>(layer.cell), ", batch ", layer.batch, ", hidden size ",
                 layer.hidden),
          1e-5, RecurrenceCase{layer}, true);
}

}  // namespace

TEST(the_widest_recurrence_that_the_chip_holds) {
  for (const Cell cell : {Cell::lstm, Cell::gru_reset_first}) {
    Recurrence layer{.cell = cell, .batch = 1, .steps = 2, .features = 1, .hidden = 4096};
    while (!cuda::plan_recurrence(layer, context(), Precision::float32)) --layer.hidden;
    compare_persistent_path(layer);
  }
}

// In wide tiles, of which the last is cut off.
TEST(a_recurrence_with_sequences_for_every_multiprocessor) {
  const int64_t batch = int64_t{cuda::kWideTile} * context().multiprocessors() - 3;
  for (const Cell cell : {Cell::lstm, Cell::gru}) {
    compare_persistent_path(
        {.cell = cell, .batch = batch, .steps = 2, .features = 1, .hidden = 11});
  }
}

// No grid has more than 32 blocks of 256 threads for a multiprocessor, and a thread takes 4 floats.
TEST(more_elements_than_the_largest_grid_takes_in_one_pass) {
  const int64_t count = int64_t{32} * 256 * 4 * context().multiprocessors() + 1029;
  compare("the whole chip", 1e-5, [&](Side& side) {
    float* x = side.random(count);
    apply(side.kernels, Operation::of({Unary::relu}), {{x}}, x, count);
    kernel::reduce(side.kernels, Reduction::sum, {1, count, 1}, x, side.output(1), 1);
  });
}

// A tile of 4 x 4 outputs has 36 points, and a group of tiles fills half the L2 cache.
TEST(winograd_in_several_groups_of_the_chips_size) {
  constexpr int64_t kChannels = 2;
  constexpr int64_t kImageBytes = int64_t{8} * 8 * 36 * 2 * kChannels * sizeof(float);
  const WindowAxis side = sliding(32, 3, 1, 1);
  check_passes(
      {{context().cache_bytes() / 2 / kImageBytes + 3, kChannels, kChannels, 1, {side, side}, 4}},
      5e-6);
}
