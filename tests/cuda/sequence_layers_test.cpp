// The kernels around a recurrent layer: embeddings, layer norm and attention's masks.
#include "check.hpp"
#include "comparison.hpp"
#include "kernels/lookup.hpp"
#include "kernels/losses.hpp"
#include "kernels/normalization.hpp"
#include "kernels/reductions.hpp"

using namespace hr;
using namespace hr::test;

namespace {

constexpr double kRounding = 1e-5;

}  // namespace

// Counts on either side of the sort's first run and of its first two merges.
TEST(embedding_and_its_gradient) {
  constexpr Lookup kSizes[] = {{nullptr, 0, 5, 3},       {nullptr, 1, 1, 1},
                               {nullptr, 127, 300, 5},   {nullptr, 129, 7, 67},
                               {nullptr, 1024, 2, 4},    {nullptr, 1031, 40, 9},
                               {nullptr, 8200, 900, 2},  {nullptr, 9, 5, 1, 7},
                               {nullptr, 130, 11, 6, 3}, {nullptr, 4, 3, 2, 0}};
  for (const Lookup sizes : kSizes) {
    // Whole numbers sum exactly in any order. Some tokens lie outside the table, on either side.
    compare(concat(sizes.count, " of ", sizes.rows, " x ", sizes.width), 0, [&](Side& side) {
      Lookup lookup = sizes;
      lookup.tokens = static_cast<int64_t*>(
          side.random(DType::int64, sizes.count, -2, static_cast<float>(sizes.rows + 1)));
      const int64_t picked = sizes.outer * sizes.count * sizes.width;
      const int64_t table = sizes.outer * sizes.rows * sizes.width;
      for (const DType dtype : {DType::float32, DType::uint8, DType::int64}) {
        const Input rows{side.random(dtype, table, 0, 255), dtype};
        const Output y{side.output(dtype, picked), dtype};
        kernel::lookup(side.kernels, lookup, rows, y, {side.fault(), 2});
      }
      std::vector<float> dy = side.draw(picked, -99, 99);
      for (float& value : dy) value = static_cast<float>(static_cast<int>(value));
      const float* terms = side.put(dy);
      float* sums = side.output(table);
      for (const bool accumulate : {false, true})
        kernel::lookup_gradient(side.kernels, lookup, terms, sums, accumulate);
      const auto integers = [&](int64_t count) {
        return static_cast<int64_t*>(side.output(DType::int64, count));
      };
      int64_t* const slots = integers(sizes.count);
      kernel::assign_slots(side.kernels, lookup, slots, integers(slot_count(sizes)));
    });
  }
}

TEST(layer_norm_and_its_gradient) {
  constexpr Axis kRows[] = {{0, 5}, {3, 0}, {2, 1}, {7, 10}, {70, 33}, {2, 1031}, {9000, 5}};
  for (const Axis rows : kRows) {
    for (const bool affine : {false, true}) {
      compare(concat(rows.outer, " x ", rows.extent), kRounding, [&](Side& side) {
        const int64_t count = rows.outer * rows.extent;
        const LayerNorm norm{.x = side.random(count),
                             .weight = affine ? side.random(rows.extent) : nullptr,
                             .bias = affine ? side.random(rows.extent) : nullptr,
                             .rows = rows.outer,
                             .width = rows.extent,
                             .eps = 0.1F};
        kernel::layer_norm(side.kernels, norm, side.output(count));
        const float* dy = side.random(count);
        float* dx = side.output(count);
        kernel::layer_norm_gradient(side.kernels, norm, dy, dx,
                                    affine ? side.output(count) : nullptr);
      });
    }
  }
}

TEST(masks_of_attention) {
  constexpr int64_t kHeads = 2;
  constexpr int64_t kQueries = 9;
  constexpr int64_t kSteps = 7;
  constexpr int64_t kCount = 3 * kHeads * kQueries * kSteps;
  compare("3 sequences", kRounding, [&](Side& side) {
    const int64_t* lengths = side.put<int64_t>({4, 0, 7});
    const float* x = side.random(kCount);
    const Softmax softmax{.axis = {kCount / kSteps, kSteps, 1},
                          .lengths = lengths,
                          .outer_per_length = kHeads * kQueries};
    float* y = side.output(kCount);
    kernel::softmax(side.kernels, softmax, x, y);
    kernel::softmax_gradient(side.kernels, softmax, y, x, side.output(kCount));
    kernel::zero_padding(side.kernels, {lengths, kSteps, kQueries, kHeads}, x, side.output(kCount),
                         kCount);
  });
}
