// Ops that move elements without changing them. All but concat give strided views.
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

// ---- concat

ValueTypes infer_concat(const Operands& op) {
  Shape result = op.shape(0);
  const int axis = op.axis("axis", result.rank());
  for (int input = 1; input < op.count(); ++input) {
    op.require_same_dtype(0, input);
    Shape next = op.shape(input);
    const int64_t extent = next.rank() == result.rank() ? std::exchange(next[axis], kUnknown) : 0;
    const std::optional<Shape> both = unify(result, next);
    if (!both) {
      fail(Code::shape, op.describe(0), " and ", op.describe(input), " may differ only on axis ",
           axis);
    }
    result = *both;
    const bool known = is_known(result[axis]) && is_known(extent);
    result[axis] = known ? checked_add(result[axis], extent) : kUnknown;
  }
  return {{op.dtype(0), result}};
}

Symbol evaluate_concat(const Operands& op, int64_t index) {
  int input = 0;
  while (index >= op.shape(input)[0]) index -= op.shape(input++)[0];
  return op.symbols(input)[index];
}

Launch bind_concat(Binder& op) {
  const int axis = op.axis("axis", op.rank(0));
  const Strides strides = contiguous_strides(op.output_shape());
  std::vector<std::pair<StridedLoop, int64_t>> copies;  // With where each goes.
  int64_t offset = 0;
  for (int input = 0; input < op.count(); ++input) {
    copies.emplace_back(strided_loop(op.shape(input), op.follow_strides(input), strides), offset);
    offset += op.shape(input)[axis] * strides[axis];
  }
  return [copies = std::move(copies)](const Frame& frame) {
    for (int input = 0; const auto& [loop, start] : copies) {
      kernel::copy(frame, loop, frame.in(input++), frame.out() + (loop.count > 0 ? start : 0));
    }
  };
}

// The inputs are the whole and then all its parts. The outputs are the parts that `wanted` numbers.
ValueTypes infer_parts(const Operands& op) {
  ValueTypes parts;
  for (const int64_t part : op.attributes().integers("wanted")) {
    parts.push_back({op.dtype(0), op.shape(1 + static_cast<int>(part))});
  }
  return parts;
}

Launch bind_parts(Binder& op) {
  const int axis = op.axis("axis", op.rank(0));
  const Strides& strides = op.follow_strides(0);
  Integers offsets{0};
  for (int input = 1; input < op.count(); ++input) {
    offsets.push_back(offsets.back() + op.shape(input)[axis] * strides[axis]);
  }
  for (const int64_t part : op.attributes().integers("wanted")) {
    op.binding.views.push_back({strides, offsets[part]});
  }
  return {};
}

void concat_gradient(Backprop& op) {
  if (op.count() == 1) return op.give(0, op.output_gradient());
  Terms inputs{op.output_gradient()};
  Integers wanted;
  for (int input = 0; input < op.count(); ++input) {
    inputs.push_back(op.input(input));
    if (op.wants(input)) wanted.push_back(input);
  }
  Attributes attributes = op.attributes();
  attributes.set("wanted", wanted);
  const Terms parts = emit_all("concat_parts", inputs, attributes);
  for (size_t index = 0; index < parts.size(); ++index) {
    op.give(static_cast<int>(wanted[index]), parts[index]);
  }
}

// ---- split

constexpr int64_t kMostParts = 65536;

// The parts' extents along the axis, given the whole's.
Integers part_extents(const Operands& op, int64_t whole) {
  const Attributes& attributes = op.attributes();
  if (attributes.has("sizes") == attributes.has("parts")) {
    fail(Code::value, "needs either sizes or parts");
  }
  const auto in_steps = [&](int64_t count, int64_t step) {
    if (count > kMostParts) fail(Code::value, "gives at most ", kMostParts, " parts, not ", count);
    Integers extents(count, kUnknown);
    if (!is_known(whole)) return extents;
    for (int64_t left = whole; int64_t& extent : extents) left -= extent = std::min(step, left);
    return extents;
  };
  const auto share = [&](int64_t divisor) { return whole > 0 ? (whole - 1) / divisor + 1 : 0; };
  if (attributes.has("parts")) {
    const int64_t parts = attributes.integer("parts");
    if (parts < 1) fail(Code::value, "parts must be at least 1, not ", parts);
    return in_steps(parts, share(parts));
  }
  const Integers& sizes = attributes.integers("sizes");
  if (sizes.empty() || std::ranges::min(sizes) < 0) {
    fail(Code::value, "sizes must be one or more numbers, none of them negative");
  }
  if (sizes.size() == 1 && sizes[0] > 0) {
    if (!is_known(whole)) {
      fail(Code::shape, "the number of parts would vary with ", op.describe(0),
           "; give each one's size, or their number as parts");
    }
    return in_steps(std::max<int64_t>(share(sizes[0]), 1), sizes[0]);
  }
  int64_t total = 0;
  for (const int64_t size : sizes) total = checked_add(total, size);
  if (!unify(total, whole)) {
    fail(Code::shape, "sizes add up to ", total, ", but ", op.describe(0), " has ", whole,
         " on that axis");
  }
  return sizes;
}

ValueTypes infer_split(const Operands& op) {
  const int axis = op.axis("axis", op.rank(0));
  ValueTypes parts;
  for (const int64_t extent : part_extents(op, op.shape(0)[axis])) {
    parts.push_back({op.dtype(0), op.shape(0)});
    parts.back().shape[axis] = extent;
  }
  return parts;
}

Launch bind_split(Binder& op) {
  const int axis = op.axis("axis", op.rank(0));
  const Strides& strides = op.follow_strides(0);
  for (int64_t start = 0; const int64_t extent : part_extents(op, op.shape(0)[axis])) {
    op.binding.views.push_back({strides, extent > 0 ? start * strides[axis] : 0});
    start += extent;
  }
  return {};
}

void split_gradient(Backprop& op) {
  Terms parts;
  for (int part = 0; part < std::ssize(op.node().outputs); ++part) {
    const Term gradient = op.output_gradient(part);
    parts.push_back(gradient ? gradient : zeros_like(op.output(part)));
  }
  op.give(0, emit("concat", parts, {{"axis", op.attributes().integer("axis")}}));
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
  table.push_back({.name = "concat",
                   .doc = "Joins values, of any dtype, along an axis that they all have.",
                   .inputs = {{"values", kVariadic}},
                   .attributes = {{"axis", integer, 0}},
                   .traits = {Trait::works_along_axis},
                   .infer = infer_concat,
                   .bind = bind_concat,
                   .gradient = concat_gradient,
                   .evaluate = evaluate_concat});
  table.push_back({.name = "concat_parts",
                   .inputs = {{"whole"}, {"parts", kShapeOnly}},
                   .attributes = {{"axis", integer}, {"wanted", integers}},
                   .internal = true,
                   .infer = infer_parts,
                   .bind = bind_parts});
  table.push_back(
      {.name = "split",
       .doc = "Cuts `x`, of any dtype, into consecutive parts along `axis`, at no cost.\n"
              "Give either `sizes` or `parts`.",
       .inputs = {{"x"}},
       .attributes = {optional_attribute("sizes", integers,
                                         "Each part's extent. One number is that of all the parts, "
                                         "of which the last may be shorter."),
                      {"axis", integer, 0},
                      optional_attribute("parts", integer,
                                         "The number of parts. Each has the extent divided by this "
                                         "and rounded up, or what is left.")},
       .order = "x, sizes, axis, *",
       .results = "parts...",
       .infer = infer_split,
       .bind = bind_split,
       .gradient = split_gradient});
  table.push_back({.name = "expand",
                   .inputs = {{"x"}, {"like", kShapeOnly}},
                   .internal = true,
                   .infer = shaped_like_second,
                   .bind = bind_expand});
}

}  // namespace hr::ops
