// Ops that give the same memory another shape, and so cost nothing.
#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"
#include "graph/ops/strides.hpp"

namespace hr::ops {
namespace {

// The axes [first, last) of input 0 give way to `middle`.
ValueTypes spliced(const Operands& op, int first, int last, const Shape& middle) {
  const Shape x = op.shape(0);
  return {{op.dtype(0), x.axes(0, first).followed_by(middle).followed_by(x.axes(last, x.rank()))}};
}

ValueTypes infer_reshape(const Operands& op) {
  const Integers& wanted = op.attributes().integers("shape");
  const auto refuse = [&](std::string_view reason) {
    fail(Code::shape, "cannot reshape ", op.describe(0), " to (", join(wanted, std::identity{}),
         "): ", reason);
  };
  Shape result{std::span(wanted)};
  Shape rest = op.shape(0);  // With 1 for each extent that is kept.
  Shape given;
  int free_axis = -1;
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (wanted[axis] > 0) {
      given.push_back(wanted[axis]);
    } else if (wanted[axis] == 0) {
      if (axis >= rest.rank()) refuse("0 keeps an extent, but the input has no such axis");
      result[axis] = std::exchange(rest[axis], 1);
    } else if (wanted[axis] != -1 || std::exchange(free_axis, axis) >= 0) {
      refuse("only one extent may be negative, and it must be -1");
    }
  }
  const std::optional<int64_t> left = count_extent(rest, given.count());
  if (!left || (free_axis < 0 && !unify(*left, 1))) {
    refuse("the numbers of elements differ");
  } else if (free_axis >= 0) {
    result[free_axis] = *left;
  }
  return {{op.dtype(0), result}};
}

ValueTypes infer_flatten(const Operands& op) {
  const int first = op.axis("start_axis", op.rank(0));
  const int last = op.axis("end_axis", op.rank(0)) + 1;
  if (first >= last) fail(Code::shape, "start_axis comes after end_axis in ", op.describe(0));
  return spliced(op, first, last, {count_extent(op.shape(0).axes(first, last)).value_or(kUnknown)});
}

ValueTypes infer_squeeze(const Operands& op) {
  const int axis = op.axis("axis", op.rank(0));
  if (!unify(op.shape(0)[axis], 1))
    fail(Code::shape, "axis ", axis, " of ", op.describe(0), " is not 1");
  return spliced(op, axis, axis + 1, {});
}

ValueTypes infer_unsqueeze(const Operands& op) {
  const int axis = op.axis("axis", op.rank(0) + 1);
  return spliced(op, axis, axis, {1});
}

Op view_op(std::string_view name, std::vector<AttributeSpec> attributes,
           ValueTypes (*infer)(const Operands&), std::string_view doc) {
  return {.name = name,
          .doc = doc,
          .inputs = {{"x"}},
          .attributes = std::move(attributes),
          .traits = {Trait::reshapes},
          .infer = infer,
          .bind = bind_alias,
          .gradient = view_gradient,
          .evaluate = same_symbol};
}

}  // namespace

Launch bind_alias(Binder& op) {
  const Shape shape = op.output_shape();
  const std::optional<Strides> strides = reshaped_strides(op.shape(0), op.strides(0), shape);
  op.binding.strided[0] = strides.has_value();
  op.binding.views = {{strides.value_or(contiguous_strides(shape))}};
  return {};
}

void add_views(Table& table) {
  using enum AttributeType;
  table.push_back(
      view_op("reshape", {{"shape", integers}}, infer_reshape,
              "`x`, of any dtype, in another shape, at no cost.\n"
              "One extent may be -1, which is inferred, and 0 keeps `x`'s extent on that axis."));
  table.push_back(view_op("flatten", {{"start_axis", integer, 1}, {"end_axis", integer, -1}},
                          infer_flatten,
                          "Merges the axes from `start_axis` to `end_axis`, both included: by "
                          "default, all but the batch. It takes any dtype, and costs nothing."));
  table.push_back(view_op("squeeze", {{"axis", integer}}, infer_squeeze,
                          "Removes an axis of extent 1. It takes any dtype, and costs nothing."));
  table.push_back(view_op("unsqueeze", {{"axis", integer}}, infer_unsqueeze,
                          "Inserts an axis of extent 1. It takes any dtype, and costs nothing."));
  table.push_back({.name = "detach",
                   .doc = "`x`, with no gradient flowing back through it.",
                   .inputs = {{"x"}},
                   .infer = same_type,
                   .bind = bind_alias});
  // It has no traits, so no rewrite looks through it, and all of a value's gradient passes it.
  table.push_back({.name = "tap",
                   .inputs = {{"x"}},
                   .internal = true,
                   .infer = same_type,
                   .bind = bind_alias,
                   .gradient = [](Backprop& op) { op.give(0, op.output_gradient()); }});
  table.push_back({.name = "reshape_like",
                   .inputs = {{"x"}, {"like", kShapeOnly}},
                   .internal = true,
                   .traits = {Trait::reshapes},
                   .infer = shaped_like_second,
                   .bind = bind_alias,
                   .gradient = view_gradient});
}

}  // namespace hr::ops
