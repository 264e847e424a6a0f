// Rotary position embedding.
#include "kernels/rotary.hpp"

#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kCos = 1, kSin = 2;

ValueTypes infer(const Operands& op) {
  const Shape x = op.float_shape(kX, 1);
  const std::optional<Shape> angles = unify(op.float_shape(kCos, 1), op.float_shape(kSin, 1));
  if (!angles) {
    fail(Code::shape, op.describe(kCos), " and ", op.describe(kSin), " must have one shape");
  }
  const Shape leading = x.axes(0, x.rank() - 1);
  const std::optional<Shape> both = broadcast(leading, angles->axes(0, angles->rank() - 1));
  if (!both || !unify(*both, leading)) {
    fail(Code::shape, "the leading axes of ", op.describe(kCos), " do not broadcast to those of ",
         op.describe(kX));
  }
  if (is_known(x.back()) && is_known(angles->back()) && angles->back() > x.back() / 2) {
    fail(Code::shape, op.describe(kX), " must have two features for each angle in ",
         op.describe(kCos));
  }
  return floats(x);
}

// x * cos + concat(-x's second half, x's first half) * sin, all of one fixed, even width. With the
// halves on an axis of their own, swapping them is a view, and so all of it is one expression.
Terms lower_halves(const Lowering& op) {
  const int64_t half = op.shape(kX).back() / 2;
  const auto halves = [&](Term whole) {
    Integers shape(whole.rank() - 1);
    shape.insert(shape.end(), {2, half});
    return emit("reshape", {whole}, {{"shape", shape}});
  };
  const Term x = halves(op.input(kX));
  const Tensor signs = Tensor::empty(DType::float32, {2, 1});
  std::ranges::copy(std::array{-1.0F, 1.0F}, signs.data<float>());
  const Term sin = halves(op.input(kSin)) * Term(x.builder(), x.builder().add_constant(signs));
  const Term cos = halves(op.input(kCos));
  const Term swapped = flip(x, -2);
  const Term straight = x * cos;
  return {flatten(straight + swapped * sin, -2, -1)};
}

Launch bind_halves(Binder& op) {
  const Shape y = op.output_shape();
  const Shape rows = y.rank() > 1 ? y.axes(0, y.rank() - 1) : Shape{1};
  Rotation rotation{.half = y.back() / 2, .rows = rows.count(), .rank = rows.rank()};
  std::ranges::copy(rows, rotation.extent);
  for (const int input : {kX, kCos, kSin}) {
    const Shape shape = op.shape(input);
    const bool has_rows = op.strides(input)[shape.rank() - 1] == 1;
    const Strides own = has_rows ? op.follow_strides(input) : contiguous_strides(shape);
    std::copy_n(broadcast_strides(shape, own, y).begin(), y.rank() - 1, rotation.strides[input]);
  }
  return [rotation](const Frame& frame) {
    kernel::rotate_halves(frame, rotation, frame.in(kX), frame.in(kCos), frame.in(kSin),
                          frame.out());
  };
}

ValueTypes infer_halves(const Operands& op) {
  const Shape angles = broadcast(op.shape(kCos), op.shape(kSin)).value_or(Shape{});
  return floats(broadcast(op.shape(kX), angles).value_or(Shape{}));
}

Terms lower(const Lowering& op) {
  const Term x = op.input(kX);
  const Term cos = op.input(kCos);
  const Term sin = op.input(kSin);
  const bool interleaved = op.attributes().flag("interleaved");
  const int64_t width = x.shape().back();
  if (!interleaved && width > 0 && width == 2 * cos.shape().back() &&
      width == 2 * sin.shape().back() && x.rank() < kMaxRank) {
    return {emit("rotate_halves", {x, concatenate({cos, cos}, -1), concatenate({sin, sin}, -1)})};
  }
  const Term pairs = extent(cos, cos.rank() - 1);
  const Term end = pairs * 2;
  const Term a =
      interleaved ? slice(x, -1, x.integers({0}), end, 2) : slice(x, -1, x.integers({0}), pairs);
  const Term b = interleaved ? slice(x, -1, x.integers({1}), end, 2) : slice(x, -1, pairs, end);
  Terms parts{a * cos - b * sin, a * sin + b * cos};
  if (interleaved) {
    parts = {flatten(concatenate({unsqueeze(parts[0], -1), unsqueeze(parts[1], -1)}, -1), -2, -1)};
  }
  const Term rest = slice(x, -1, end, x.integers({INT64_MAX}));
  if (rest.shape().back() != 0) parts.push_back(rest);
  const Term y = concatenate(parts, -1);
  return {always_equal(y.shape(), x.shape()) ? y : reshape(y, extents(x, 0, x.rank()))};
}

}  // namespace

void add_rotary(Table& table) {
  table.push_back(
      {.name = "rotary_embedding",
       .doc = "Rotates pairs of features, each by its own angle: `(a, b)` becomes "
              "`(a * cos - b * sin, a * sin + b * cos)`.\n"
              "With n angles, feature i is paired with feature i + n, and the features from 2n on "
              "are left as they are.",
       .inputs = {{"x", kRequired, "Of shape (..., features), such as an attention's queries."},
                  {"cos", kRequired, "Of shape (..., n), whose leading axes broadcast to `x`'s."},
                  {"sin", kRequired, "Of the same shape as `cos`."}},
       .attributes = {{"interleaved", AttributeType::boolean, 0,
                       "Pairs feature 2i with feature 2i + 1 instead."}},
       .order = "x, cos, sin, *",
       .infer = infer,
       .lower = lower});
  table.push_back({.name = "rotate_halves",
                   .inputs = {{"x"}, {"cos"}, {"sin"}},
                   .internal = true,
                   .infer = infer_halves,
                   .lower = lower_halves,
                   .bind = bind_halves,
                   .kernel = &kernel::rotate_halves});
}

}  // namespace hr::ops
