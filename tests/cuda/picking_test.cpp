// The kernels that scatter, sort, sum up and search. All their results are exact.
#include "check.hpp"
#include "comparison.hpp"
#include "kernels/detection.hpp"
#include "kernels/indexing.hpp"
#include "kernels/sorting.hpp"

using namespace hr;
using namespace hr::test;

namespace {

// On either side of a piece of a sum, of the sort's first run and of its first merge.
constexpr Axis kLines[] = {{0, 5, 1}, {2, 0, 3}, {3, 31, 2}, {2, 129, 3}, {2, 1031, 1}};

int64_t* indices(Side& side, int64_t count, float low, float high) {
  return static_cast<int64_t*>(side.random(DType::int64, count, low, high));
}

int64_t* integer_output(Side& side, int64_t count) {
  return static_cast<int64_t*>(side.output(DType::int64, count));
}

}  // namespace

TEST(scatters_with_repeated_and_bad_indices) {
  constexpr int64_t kCount = int64_t{3} * 111;
  constexpr int64_t kRows = int64_t{3} * 5 * 7;
  const IndexTuples tuples{{2, kCount, {3, 111}, {35, 0}}, 2, {5, 7}, {7, 1}};
  compare("pairs", 0, [&](Side& side) {
    int64_t* rows = integer_output(side, kCount);
    kernel::index_rows(side.kernels, tuples, indices(side, 2 * kCount, -7, 6), rows,
                       {side.fault(), 1});
    for (const auto reduction :
         {ScatterReduction::none, ScatterReduction::add, ScatterReduction::max}) {
      for (const DType dtype : {DType::float32, DType::uint8}) {
        const Input updates{side.random(dtype, 2 * kCount, 0, 255), dtype};
        kernel::scatter(side.kernels, {rows, kCount, kRows, 2, reduction}, updates,
                        {side.random(dtype, 2 * kRows, 0, 255), dtype});
      }
    }
  });
}

TEST(sorts_and_running_sums) {
  for (const Axis axis : kLines) {
    compare(concat(axis.outer, " x ", axis.extent, " x ", axis.inner), 0, [&](Side& side) {
      const int64_t lines = axis.outer * axis.inner;
      const int64_t* x = indices(side, lines * axis.extent, -99, 99);
      for (const bool backward : {false, true}) {
        const int64_t kept = backward ? axis.extent / 3 : axis.extent;
        kernel::argsort(side.kernels, {axis, kept, backward}, x,
                        integer_output(side, lines * kept));
        kernel::cumsum(side.kernels, {axis, backward, backward}, x,
                       integer_output(side, lines * axis.extent));
      }
    });
  }
}

TEST(nonzero_elements) {
  for (const Axis axis : kLines) {
    compare(concat(axis.outer, " x ", axis.extent, " x ", axis.inner), 0, [&](Side& side) {
      const Mask mask{
          3, axis.outer * axis.extent * axis.inner, {axis.outer, axis.extent, axis.inner}};
      const auto* x = static_cast<Bool*>(side.random(DType::uint8, mask.count, 0, 2));
      int64_t* rows = integer_output(side, 3 * mask.count);
      kernel::nonzero(side.kernels, mask, x, rows, integer_output(side, 1));
    });
  }
}

// Several classes each fill their room, since the back ends leave different things in spare rows.
TEST(suppression_of_boxes) {
  constexpr int64_t kBoxes = 300;
  for (const int64_t classes : {1, 3}) {
    compare(concat(classes, " classes"), 0, [&](Side& side) {
      std::vector<float> corners = side.draw(4 * kBoxes, 0, 16);
      for (float& value : corners) value = static_cast<float>(static_cast<int>(value));
      const Suppression suppression{.boxes = side.put(corners),
                                    .scores = side.random(classes * kBoxes),
                                    .iou_threshold = side.put<float>({0.125F}),
                                    .score_threshold = side.put<float>({-2}),
                                    .batch = 1,
                                    .classes = classes,
                                    .count = kBoxes,
                                    .room = classes > 1 ? 5 : kBoxes};
      int64_t* rows = integer_output(side, 3 * classes * suppression.room);
      kernel::non_max_suppression(side.kernels, suppression, rows, integer_output(side, 1));
    });
  }
}
