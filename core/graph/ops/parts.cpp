// Joining values along an axis, and splitting one into views.
#include <algorithm>
#include <numeric>

#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"
#include "graph/ops/strides.hpp"

namespace hr::ops {
namespace {

// ---- concat

// Of the inputs from `first` on.
ValueTypes joined_type(const Operands& op, int first) {
  Shape result = op.shape(first);
  const int axis = op.axis("axis", result.rank());
  for (int input = first + 1; input < op.count(); ++input) {
    op.require_same_dtype(first, input);
    Shape next = op.shape(input);
    const int64_t extent = next.rank() == result.rank() ? std::exchange(next[axis], kUnknown) : 0;
    const std::optional<Shape> both = unify(result, next);
    if (!both) {
      fail(Code::shape, op.describe(first), " and ", op.describe(input),
           " may differ only on axis ", axis);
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

// Copies the inputs from `first` on to an output that has `strides`, from `position` on the axis.
Launch copy_parts(Binder& op, int first, const Strides& strides, int64_t position) {
  const int axis = op.axis("axis", op.rank(0));
  std::vector<std::pair<StridedLoop, int64_t>> copies;  // With where each goes.
  for (int input = first; input < op.count(); ++input) {
    copies.emplace_back(strided_loop(op.shape(input), op.follow_strides(input), strides),
                        position * strides[axis]);
    position += op.shape(input)[axis];
  }
  return [copies = std::move(copies), first](const Frame& frame) {
    for (int input = first; const auto& [loop, start] : copies) {
      kernel::copy(frame, loop, frame.in(input++), frame.out() + (loop.count > 0 ? start : 0));
    }
  };
}

Launch bind_concat(Binder& op) {
  return copy_parts(op, 0, contiguous_strides(op.output_shape()), 0);
}

// The buffer is a longer tensor whose start is the first part already. The others are written after
// that, and the output is a view of them all.
constexpr int kBuffer = 0, kHeld = 1;

Launch bind_in_place(Binder& op) {
  const Strides strides = contiguous_strides(op.shape(kBuffer));
  op.binding.views = {{strides}};
  op.binding.capture_obstacle = "it appends to a cache in place";
  return copy_parts(op, kHeld + 1, strides, op.shape(kHeld)[op.axis("axis", op.rank(kHeld))]);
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

void add_parts(Table& table) {
  using enum AttributeType;
  table.push_back({.name = "concat",
                   .doc = "Joins values, of any dtype, along an axis that they all have.",
                   .inputs = {{"values", kVariadic}},
                   .attributes = {{"axis", integer, 0}},
                   .traits = {Trait::works_along_axis},
                   .infer = [](const Operands& op) { return joined_type(op, 0); },
                   .bind = bind_concat,
                   .gradient = concat_gradient,
                   .evaluate = evaluate_concat});
  table.push_back({.name = "concat_in_place",
                   .inputs = {{"buffer"}, {"held", kShapeOnly}, {"values", kVariadic}},
                   .attributes = {{"axis", integer}},
                   .internal = true,
                   .infer = [](const Operands& op) { return joined_type(op, kHeld); },
                   .bind = bind_in_place});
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
}

}  // namespace hr::ops
