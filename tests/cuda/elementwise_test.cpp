#include <cmath>
#include <numeric>

#include "check.hpp"
#include "comparison.hpp"

using namespace hr;
using namespace hr::test;

namespace {

constexpr double kRounding = 2e-6;
constexpr DType kDTypes[] = {DType::float32, DType::float64, DType::int64,
                             DType::int32,   DType::uint8,   DType::boolean};

Walk make_walk(const std::vector<int64_t>& extents, const std::vector<int64_t>& a_strides,
               const std::vector<int64_t>& b_strides) {
  Walk walk{static_cast<int>(extents.size()),
            std::reduce(extents.begin(), extents.end(), int64_t{1}, std::multiplies{})};
  std::ranges::copy(extents, walk.extent);
  std::ranges::copy(a_strides, walk.a_stride);
  std::ranges::copy(b_strides, walk.b_stride);
  return walk;
}

// Room for every walk below, whose operands start in the middle.
constexpr int64_t kRoom = 16000;

void* middle(void* buffer, DType dtype) {
  return static_cast<std::byte*>(buffer) + kRoom / 2 * size_of(dtype);
}

}  // namespace

TEST(unary_functions_and_their_gradients) {
  for (int kind = 0; kind <= static_cast<int>(Unary::negative); ++kind) {
    const Activation function{static_cast<Unary>(kind), 0.3F};
    compare(concat("kind ", kind), kRounding, [&](Side& side) {
      std::vector<float> values = side.draw(131);
      values.insert(values.end(), {0, 50, -50, NAN});
      const int64_t count = std::ssize(values);
      float* x = side.put(values);
      side.kernels.unary(function, x, side.output(count), count);
      side.kernels.unary_gradient(function, x, side.random(count), side.output(count), count);
    });
  }
}

TEST(contiguous_kernels_cover_every_count) {
  const auto check = [](int64_t count) {
    compare(concat("count ", count), 0, [&](Side& side) {
      float* x = side.random(count);
      side.kernels.dropout(x, side.output(count), count, 0.3F, 12345);
      side.kernels.fill(side.output(count), count, 2.5F);
      side.kernels.unary({Unary::relu}, x, x, count);
    });
  };
  for (const int64_t count : kCounts) check(count);
  check(kManyElements);
}

TEST(conversions_between_all_dtypes) {
  for (const DType from : kDTypes) {
    for (const DType to : kDTypes) {
      compare(concat(from, " to ", to), 0, [&](Side& side) {
        for (const float range : {2.0F, 300.0F, 2e19F}) {
          side.kernels.convert(from, side.random(from, 67, -range, range), to, side.output(to, 67),
                               67, to == DType::float32 ? 0.25F : 1);
        }
      });
    }
  }
}

TEST(zero_padding_removes_nan) {
  compare("padding", 0, [](Side& side) {
    std::vector<float> values = side.draw(int64_t{5} * 7 * 3);
    values.back() = NAN;
    const Padding padding{side.put<int64_t>({7, 0, -2, 99, 3}), 7, 3};
    side.kernels.zero_padding(padding, side.put(values), side.output(105), 105);
    side.kernels.zero_padding({}, side.put(values), side.output(105), 105);
    side.kernels.count_valid(padding, 5, side.output(1));
  });
}

TEST(binary_functions_broadcast) {
  const Walk walks[] = {
      make_walk({0}, {1}, {1}),
      make_walk({1031}, {1}, {1}),
      make_walk({37}, {0}, {1}),
      make_walk({9, 33}, {33, 1}, {0, 1}),
      make_walk({9, 33}, {33, 1}, {1, 0}),
      make_walk({3, 5, 2, 7}, {70, -14, 7, -1}, {0, 2, 1, 10}),
  };
  for (const DType dtype : {DType::float32, DType::int64, DType::int32}) {
    const Binary last = dtype == DType::float32 ? Binary::step : Binary::minimum;
    const float range = dtype == DType::float32 ? 2 : 2e9F;
    compare(to_string(dtype), kRounding, [&](Side& side) {
      const void* a = middle(side.random(dtype, kRoom, -range, range), dtype);
      const void* b = middle(side.random(dtype, kRoom, -range, range), dtype);
      for (int kind = 0; kind <= static_cast<int>(last); ++kind) {
        for (const Walk& walk : walks) {
          side.kernels.binary(static_cast<Binary>(kind), dtype, walk, a, b,
                              side.output(dtype, walk.count));
        }
        void* same = side.random(dtype, 1031, 1, range);
        side.kernels.binary(static_cast<Binary>(kind), dtype, walks[1], same, same, same);
      }
    });
  }
}

TEST(copies_slice_reverse_and_transpose) {
  const Walk walks[] = {
      make_walk({0, 40}, {1, 50}, {40, 1}),
      make_walk({1031}, {1}, {1}),
      make_walk({101}, {-3}, {1}),
      make_walk({7, 13}, {13, 1}, {20, 1}),
      make_walk({7, 13}, {1, 0}, {26, 2}),
      make_walk({5, 3}, {1, 5}, {3, 1}),
      make_walk({67, 45}, {1, 67}, {45, 1}),
      make_walk({33, 3, 65}, {1, 33, 99}, {195, 65, 1}),
      make_walk({2, 17, 2, 16}, {544, 1, 17, 34}, {600, 34, 17, 1}),
      make_walk({70, 16, 16}, {3, 1, 16}, {256, 16, 1}),
      make_walk({2, 1, 2, 2, 3, 2, 2, 2}, {1, 2, 2, 4, 8, 24, 48, 96},
                {96, 96, 48, 24, 8, 4, 2, 1}),
  };
  for (const DType dtype : {DType::uint8, DType::float32, DType::int64}) {
    compare(to_string(dtype), 0, [&](Side& side) {
      const void* from = middle(side.random(dtype, kRoom, 0, 255), dtype);
      for (const Walk& walk : walks) {
        side.kernels.copy(dtype, walk, from, side.output(dtype, 2 * walk.count + 100));
      }
    });
  }
}
