#include <array>
#include <cmath>
#include <numeric>

#include "check.hpp"
#include "comparison.hpp"
#include "kernels/expression_builder.hpp"
#include "kernels/functions.hpp"
#include "kernels/losses.hpp"
#include "kernels/strided.hpp"

using namespace hr;
using namespace hr::test;

namespace {

constexpr double kRounding = 2e-6;

StridedLoop strided_loop(const std::vector<int64_t>& extents, const std::vector<int64_t>& a_strides,
                         const std::vector<int64_t>& b_strides) {
  StridedLoop loop{static_cast<int>(extents.size()),
                   std::reduce(extents.begin(), extents.end(), int64_t{1}, std::multiplies{})};
  std::ranges::copy(extents, loop.extent);
  std::ranges::copy(a_strides, loop.a_stride);
  std::ranges::copy(b_strides, loop.b_stride);
  return loop;
}

// Room for every loop below, whose operands start in the middle.
constexpr int64_t kRoom = 16000;

void* middle(void* buffer, DType dtype) {
  return static_cast<std::byte*>(buffer) + kRoom / 2 * size_of(dtype);
}

}  // namespace

TEST(unary_functions_and_their_gradients) {
  for (int kind = 0; kind < static_cast<int>(Unary::count); ++kind) {
    const Activation function{static_cast<Unary>(kind), 0.3F};
    compare(concat("kind ", kind), kRounding, [&](Side& side) {
      std::vector<float> values = side.draw(131);
      values.insert(values.end(), {0, 50, -50, NAN});
      const int64_t count = std::ssize(values);
      float* x = side.put(values);
      apply(side.kernels, Operation::of(function), {{x}}, side.output(count), count);
      const float* dy = side.random(count);
      apply(side.kernels, Operation::of(function, Operation::Kind::gradient), {{x}, {dy}},
            side.output(count), count);
    });
  }
}

TEST(contiguous_kernels_cover_every_count) {
  const auto check = [](int64_t count) {
    compare(concat("count ", count), 0, [&](Side& side) {
      float* x = side.random(count);
      auto* key = static_cast<uint64_t*>(side.output(DType::int64, 1));
      kernel::store_word(side.kernels, key, 12345);
      kernel::dropout(side.kernels, x, side.output(count), count, 0.3F, key, 7);
      fill(side.kernels, side.output(count), count, 2.5F);
      apply(side.kernels, Operation::of({Unary::relu}), {{x}}, x, count);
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
          const Input x{side.random(from, 67, -range, range), from};
          for (const DType registers :
               {DType::float32, DType::float64, DType::int64, DType::int32}) {
            ExpressionBuilder builder(registers, {67});
            builder.output(builder.apply({}, std::array{builder.input({1})}), {1});
            const Output y{side.output(to, 67), to};
            kernel::evaluate(side.kernels, builder.finish(), {&x, 1}, {&y, 1});
          }
        }
      });
    }
  }
}

TEST(zero_padding_removes_nan) {
  compare("padding", 0, [](Side& side) {
    std::vector<float> values = side.draw(int64_t{5} * 7 * 3);
    values.back() = NAN;
    const SequenceMask padding{side.put<int64_t>({7, 0, -2, 99, 3}), 7, 3};
    kernel::zero_padding(side.kernels, padding, side.put(values), side.output(105), 105);
    kernel::zero_padding(side.kernels, {}, side.put(values), side.output(105), 105);
    kernel::count_valid(side.kernels, padding, 5, side.output(1));
  });
}

TEST(binary_functions_broadcast) {
  const StridedLoop loops[] = {
      strided_loop({0}, {1}, {1}),
      strided_loop({1031}, {1}, {1}),
      strided_loop({37}, {0}, {1}),
      strided_loop({9, 33}, {33, 1}, {0, 1}),
      strided_loop({9, 33}, {33, 1}, {1, 0}),
      strided_loop({3, 5, 2, 7}, {70, -14, 7, -1}, {0, 2, 1, 10}),
  };
  for (const DType dtype : {DType::float32, DType::int64, DType::int32}) {
    const Binary last = dtype == DType::float32 ? Binary::multiply_no_nan : Binary::minimum;
    const float range = dtype == DType::float32 ? 2 : 2e9F;
    compare(to_string(dtype), kRounding, [&](Side& side) {
      const Input a{middle(side.random(dtype, kRoom, -range, range), dtype), dtype};
      const Input b{middle(side.random(dtype, kRoom, -range, range), dtype), dtype};
      for (int kind = 0; kind <= static_cast<int>(last); ++kind) {
        const Operation function = Operation::of(static_cast<Binary>(kind));
        for (const StridedLoop& loop : loops) {
          const Shape shape(std::span(loop.extent, loop.rank));
          ExpressionBuilder builder(dtype, shape);
          const std::array operands{builder.input(std::to_array(loop.a_stride)),
                                    builder.input(std::to_array(loop.b_stride))};
          builder.output(builder.apply(function, operands), contiguous_strides(shape));
          const Output y{side.output(dtype, loop.count), dtype};
          kernel::evaluate(side.kernels, builder.finish(), std::array{a, b}, {&y, 1});
        }
        const Output same{side.random(dtype, 1031, 1, range), dtype};
        apply(side.kernels, function, {{same}, {same}}, same, 1031);
      }
    });
  }
}

// Every value is still to be read when the last is made, so the block has to shrink to hold them.
TEST(the_longest_expression_with_the_most_registers) {
  constexpr int kInputs = Expression::kMaxOperands - 2;
  const Shape shape{3, 5, 67};
  for (const DType dtype : {DType::float32, DType::int64}) {
    compare(to_string(dtype), 0, [&](Side& side) {
      ExpressionBuilder builder(dtype, shape);
      std::vector<Input> inputs;
      std::vector<int> values;
      for (int input = 0; input < kInputs; ++input) {
        inputs.emplace_back(side.random(dtype, shape.count(), -9, 9), dtype);
        values.push_back(builder.input({input % 2 == 0 ? 335 : 0, 67, input % 3 == 0 ? 0 : 1}));
      }
      for (int input = 0; input < kInputs - 3; ++input) {
        values.push_back(
            builder.apply(Operation::of(Binary::less), std::span(values).subspan(input, 2)));
      }
      builder.output(values.back(), contiguous_strides(shape));
      int total = builder.apply({Operation::Kind::select}, std::span(values).last(3));
      for (const int value : std::span(values).first(values.size() - 1)) {
        total = builder.apply(Operation::of(Binary::add), std::array{total, value});
      }
      builder.output(total, {1, 3, 15});
      const Expression expression = builder.finish();
      CHECK_EQUAL(expression.length, Expression::kMaxInstructions);
      const std::array outputs{Output{side.output(DType::boolean, shape.count()), DType::boolean},
                               Output{side.output(dtype, shape.count()), dtype}};
      kernel::evaluate(side.kernels, expression, inputs, outputs);
    });
  }
}

TEST(copies_slice_reverse_and_transpose) {
  const StridedLoop loops[] = {
      strided_loop({0, 40}, {1, 50}, {40, 1}),
      strided_loop({1031}, {1}, {1}),
      strided_loop({101}, {-3}, {1}),
      strided_loop({7, 13}, {13, 1}, {20, 1}),
      strided_loop({7, 13}, {1, 0}, {26, 2}),
      strided_loop({5, 3}, {1, 5}, {3, 1}),
      strided_loop({67, 45}, {1, 67}, {45, 1}),
      strided_loop({33, 3, 65}, {1, 33, 99}, {195, 65, 1}),
      strided_loop({2, 17, 2, 16}, {544, 1, 17, 34}, {600, 34, 17, 1}),
      strided_loop({70, 16, 16}, {3, 1, 16}, {256, 16, 1}),
      strided_loop({2, 1, 2, 2, 3, 2, 2, 2}, {1, 2, 2, 4, 8, 24, 48, 96},
                   {96, 96, 48, 24, 8, 4, 2, 1}),
  };
  for (const DType dtype : {DType::uint8, DType::float32, DType::int64}) {
    compare(to_string(dtype), 0, [&](Side& side) {
      const Input from{middle(side.random(dtype, kRoom, 0, 255), dtype), dtype};
      for (const StridedLoop& loop : loops) {
        kernel::copy(side.kernels, loop, from, {side.output(dtype, 2 * loop.count + 100), dtype});
      }
    });
  }
}
