// Ops that move elements without changing them. They give strided views.
#include <algorithm>
#include <numeric>

#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"
#include "graph/ops/strides.hpp"
#include "kernels/expression_builder.hpp"

namespace hr::ops {
namespace {

// ---- transpose

ValueTypes infer_transpose(const Operands& op) {
  Shape result;
  for (const int64_t axis : permutation(op)) result.push_back(op.shape(0)[static_cast<int>(axis)]);
  return {{op.dtype(0), result}};
}

Launch bind_transpose(Binder& op) {
  const Strides& own = op.follow_strides(0);
  std::ranges::transform(permutation(op), op.binding.views.emplace_back().strides.begin(),
                         [&](int64_t axis) { return own[axis]; });
  return {};
}

void transpose_gradient(Backprop& op) {
  const Integers axes = permutation(op);
  Integers inverse(axes.size());
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) inverse[axes[axis]] = axis;
  op.give(0, emit("transpose", {op.output_gradient()}, {{"axes", inverse}}));
}

// ---- slice

// The elements that a slice selects.
struct Selection {
  Shape shape;
  StridedView view;
};

// Start and stop. They are the inputs after x, in a dynamic slice or its gradient, and otherwise
// attributes, which may be absent.
std::array<std::optional<Symbol>, 2> bounds_of(const Operands& op, int x) {
  if (op.count() > x + 1) return {op.symbol(x + 1), op.symbol(x + 2)};
  const auto bound = [&](std::string_view name) -> std::optional<Symbol> {
    if (!op.attributes().has(name)) return std::nullopt;
    return Symbol{op.attributes().integer(name), true};
  };
  return {bound("start"), bound("stop")};
}

Selection select(const Operands& op, const Shape& whole, const Strides& strides = {}, int x = 0) {
  const Attributes& attributes = op.attributes();
  const int axis = op.axis("axis", whole.rank());
  const int64_t extent = whole[axis];
  const int64_t limit = std::max<int64_t>(extent, 1);
  const int64_t step = std::clamp(attributes.integer("step"), -limit, limit);
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = extent + lowest;
  const auto place = [&](std::optional<Symbol> bound, int64_t absent) {
    if (!bound) return absent;
    return std::clamp(bound->value < 0 ? bound->value + extent : bound->value, lowest, highest);
  };
  const auto bounds = bounds_of(op, x);
  const int64_t start = place(bounds[0], step > 0 ? lowest : highest);
  const int64_t stop = place(bounds[1], step > 0 ? highest : lowest);

  Selection selection{whole, {strides}};
  selection.shape[axis] =
      divide_up(std::max<int64_t>(step > 0 ? stop - start : start - stop, 0), std::abs(step));
  selection.view.offset = start * selection.view.strides[axis];
  selection.view.strides[axis] *= step;
  return selection;
}

ValueTypes infer_slice(const Operands& op) {
  const int64_t step = op.attributes().integer("step");
  if (step == 0) fail(Code::value, "step must not be 0");
  Shape shape = op.shape(0);
  const int axis = op.axis("axis", shape.rank());
  const auto [start, stop] = bounds_of(op, 0);
  if (!start && !stop && (step == 1 || step == -1)) return same_type(op);
  const bool bounded = (!start || start->known) && (!stop || stop->known);
  Shape line = shape;  // With only the sliced extent, since the others may be unknown.
  for (int other = 0; other < line.rank(); ++other) line[other] = other == axis ? shape[axis] : 1;
  shape[axis] = line.known() && bounded ? select(op, line).shape[axis] : kUnknown;
  return {{op.dtype(0), shape}};
}

Symbol evaluate_slice(const Operands& op, int64_t index) {
  const Selection selection = select(op, op.shape(0), {1});
  return op.symbols(0)[selection.view.offset + index * selection.view.strides[0]];
}

Launch bind_slice(Binder& op) {
  op.binding.views = {select(op, op.shape(0), op.follow_strides(0)).view};
  return {};
}

constexpr int kTotal = 0, kPart = 1, kX = 2;

// Adds dy to its part of x's gradient so far, and touches no other part.
Launch bind_add_to_slice(Binder& op) {
  op.binding.updated_input = kTotal;
  const auto [shape, part] = select(op, op.shape(kX), contiguous_strides(op.shape(kX)), kX);
  ExpressionBuilder builder(op.dtype(kTotal), shape);
  const std::array terms{builder.input(part.strides), builder.input(op.follow_strides(kPart))};
  builder.output(builder.apply(Operation::of(Binary::add), terms), part.strides);
  return [sum = builder.finish(), offset = part.offset](const Frame& frame) {
    if (sum.count == 0) return;
    const Output place = frame.out() + offset;
    kernel::evaluate(frame, sum, std::array<Input, 2>{place, frame.in(kPart)}, {&place, 1});
  };
}

void slice_gradient(Backprop& op) {
  const Term total = op.take_back(0);
  Terms inputs{total ? total : zeros_like(op.input(0)), op.output_gradient()};
  for (int input = 0; input < op.count(); ++input) inputs.push_back(op.input(input));
  op.give(0, emit("add_to_slice", inputs, op.attributes()));
}

}  // namespace

Launch bind_expand(Binder& op) {
  op.binding.views = {{broadcast_strides(op.shape(0), op.follow_strides(0), op.output_shape())}};
  return {};
}

Integers permutation(const Operands& op) {
  const int rank = op.rank(0);
  Integers identity(rank);
  std::iota(identity.begin(), identity.end(), 0);
  if (!op.attributes().has("axes")) return {identity.rbegin(), identity.rend()};
  Integers axes = op.attributes().integers("axes");
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  if (!std::ranges::is_permutation(axes, identity)) {
    fail(Code::shape, "axes (", join(axes, std::identity{}), ") must name each axis of ",
         op.describe(0), " once");
  }
  return axes;
}

void add_layout(Table& table) {
  using enum AttributeType;
  const std::vector<AttributeSpec> slicing = {{"axis", integer},
                                              optional_attribute("start", integer),
                                              optional_attribute("stop", integer),
                                              {"step", integer, 1}};
  table.push_back(
      {.name = "transpose",
       .doc = "Permutes the axes of `x`, of any dtype, as numpy does.\n"
              "Axis i of the result is `axes[i]` of `x`. Without `axes`, they are reversed.",
       .inputs = {{"x"}},
       .attributes = {optional_attribute("axes", integers)},
       .traits = {Trait::permutes_axes},
       .infer = infer_transpose,
       .bind = bind_transpose,
       .gradient = transpose_gradient});
  table.push_back({.name = "slice",
                   .doc = "Python's `x[start:stop:step]` along `axis`, for any dtype. Negative "
                          "positions count from the end, and a negative step goes backwards.",
                   .inputs = {{"x"}},
                   .attributes = slicing,
                   .infer = infer_slice,
                   .bind = bind_slice,
                   .gradient = slice_gradient,
                   .evaluate = evaluate_slice});
  table.push_back({.name = "dynamic_slice",
                   .doc = "`slice`, with bounds that come from shapes.",
                   .inputs = {{"x"}, sizes("start"), sizes("stop")},
                   .attributes = {{"axis", integer}, {"step", integer, 1}},
                   .order = "x, axis",
                   .infer = infer_slice,
                   .bind = bind_slice,
                   .gradient = slice_gradient,
                   .evaluate = evaluate_slice});
  table.push_back({.name = "add_to_slice",
                   .inputs = {{"total"}, {"dy"}, {"x", kShapeOnly}},
                   .attributes = slicing,
                   .internal = true,
                   .infer = same_type,
                   .bind = bind_add_to_slice});
  table.push_back({.name = "expand",
                   .inputs = {{"x"}, {"like", kShapeOnly}},
                   .internal = true,
                   .infer = shaped_like_second,
                   .bind = bind_expand});
}

}  // namespace hr::ops
