// Both paths of the recurrent kernels against the CPU's.
#include <random>

#include "base/os.hpp"
#include "check.hpp"
#include "recurrence_cases.hpp"

using namespace hr;
using namespace hr::test;

namespace {

void compare_paths(std::initializer_list<const char*> paths, const RecurrenceCase& test) {
  const Recurrence& sizes = test.sizes;
  for (const char* path : paths) {
    const ForcedPath forced(path);
    compare(
        concat(path, ", cell ", static_cast<int>(sizes.cell), ", ", sizes.batch, " x ", sizes.steps,
               " x ", sizes.features, " to ", sizes.hidden, ", reverse ", sizes.reverse,
               ", batch first ", sizes.batch_first, ", optionals ", test.present),
        1e-5, test, true);
  }
}

void compare_both_paths(const RecurrenceCase& test) {
  compare_paths({"stepwise", "persistent"}, test);
}

// Unsorted. The second sequence is full and the third is empty.
std::vector<int64_t> ragged(int64_t batch, int64_t steps) {
  std::vector<int64_t> lengths(batch);
  for (int64_t i = 0; i < batch; ++i) lengths[i] = (steps - 1 + i * (steps + 2)) % (steps + 1);
  return lengths;
}

}  // namespace

TEST(recurrence_in_every_direction_and_layout) {
  for (const Cell cell : kCells) {
    for (int options = 0; options < 8; ++options) {
      compare_both_paths({.sizes = {cell, (options & 1) != 0, (options & 2) != 0, 3, 3, 5, 7},
                          .lengths = (options & 4) != 0 ? ragged(3, 3) : std::vector<int64_t>{}});
    }
  }
}

// On the emulator's two multiprocessors these give narrow and wide tiles, cut off at either edge,
// grids divided by units and by sequences, several tiles to a warp, and depths of many rounds.
TEST(recurrence_at_odd_sizes) {
  const int64_t sizes[][3] = {{1, 1, 1}, {1, 4, 16}, {19, 3, 6}, {9, 2, 37}, {2, 9, 67}};
  for (const Cell cell : kCells) {
    for (const auto& [batch, features, hidden] : sizes) {
      compare_both_paths({{cell, false, true, batch, 3, features, hidden}, ragged(batch, 3)});
    }
  }
}

// Close to the most that the emulated GPU holds of each cell.
TEST(recurrence_with_shared_memory_nearly_full) {
  compare_both_paths({{Cell::lstm, false, true, 8, 2, 3, 128}});
  compare_both_paths({{Cell::gru, true, true, 5, 2, 3, 128}});
  compare_both_paths({{Cell::tanh, false, false, 5, 2, 3, 255}});
}

TEST(recurrence_without_optional_arguments) {
  std::mt19937 random(5);
  for (const Cell cell : kCells) {
    const int some = static_cast<int>(random()) & kEveryOptional;
    for (const int present : {0, some, some ^ kEveryOptional, kEveryOptional & ~(kH0 | kDy)}) {
      compare_both_paths({{cell, true, true, 3, 2, 2, 5}, ragged(3, 2), present});
    }
  }
}

TEST(recurrence_of_nothing) {
  for (const Cell cell : kCells) {
    compare_both_paths({{cell, false, true, 0, 3, 2, 5}});
    compare_both_paths({{cell, false, true, 3, 0, 2, 5}});
    compare_both_paths({{cell, true, true, 3, 2, 0, 5}});
    compare_both_paths({{cell, true, true, 2, 2, 3, 5}, {0, 0}});
  }
}

TEST(recurrence_clamps_bad_lengths) {
  compare_both_paths({{Cell::lstm, true, true, 4, 3, 2, 5}, {-1, INT64_MAX, INT64_MIN, 4}});
}

TEST(recurrence_in_inference) {
  for (const Cell cell : kCells) {
    compare_both_paths(
        {.sizes = {cell, true, true, 6, 5, 3, 9}, .lengths = ragged(6, 5), .training = false});
    compare_both_paths({.sizes = {cell, false, true, 3, 1, 3, 8}, .training = false});
  }
}

TEST(recurrence_in_inference_over_two_chunks) {
  compare_both_paths(
      {.sizes = {Cell::lstm, true, true, 2, 259, 2, 3}, .lengths = {258, 100}, .training = false});
  compare_both_paths({.sizes = {Cell::gru, false, false, 2, 259, 2, 3}, .training = false});
}

// tools/gpu_check.py sets a size that spreads over a whole GPU, where blocks really run at once.
TEST(recurrence_across_the_whole_device) {
  const std::string setting = os::environment("HEADRACE_TEST_HIDDEN");
  const int64_t hidden = setting.empty() ? 20 : std::stoll(setting);
  for (const Cell cell : {Cell::tanh, Cell::lstm, Cell::gru, Cell::gru_reset_first}) {
    for (const int64_t batch : {int64_t{3}, hidden / 12 + 5}) {
      compare_paths({"stepwise", "auto"},
                    {{cell, true, true, batch, 4, 9, hidden}, ragged(batch, 4)});
    }
  }
}
