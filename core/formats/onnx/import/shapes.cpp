// Constants, and ops that give elements another shape or order.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/onnx/import/rule.hpp"
#include "graph/extents.hpp"
#include "tensor/element_cast.hpp"

namespace hr::onnx {
namespace {

// ---- Constants

template <class Element>
Term constant_of(const NodeImport& node, DType dtype, const std::vector<Element>& elements,
                 bool is_list) {
  const Tensor tensor = Tensor::empty(dtype, is_list ? Shape{std::ssize(elements)} : Shape{});
  std::ranges::copy(elements, tensor.data<Element>());
  return {node.builder(), node.builder().add_constant(tensor)};
}

Term stored_value(const NodeImport& node) {
  return {node.builder(), node.builder().add_stored(node.at("value").tensor())};
}

Terms constant(const NodeImport& node) {
  if (const AttributeMessage* value = node.find("value_float")) {
    return {constant_of<float>(node, DType::float32, {value->number()}, false)};
  }
  if (const AttributeMessage* value = node.find("value_floats")) {
    return {constant_of(node, DType::float32, value->numbers(), true)};
  }
  if (const AttributeMessage* value = node.find("value_int")) {
    return {constant_of<int64_t>(node, DType::int64, {value->integer()}, false)};
  }
  if (const AttributeMessage* value = node.find("value_ints")) {
    return {constant_of(node, DType::int64, value->integers(), true)};
  }
  return {stored_value(node)};
}

Terms constant_of_shape(const NodeImport& node) {
  const Term shape = node.shape_input(0, "input");
  const Term value = node.find("value") != nullptr ? reshape(stored_value(node), shape.integers({}))
                                                   : cast(shape.scalar(0), DType::float32);
  return {emit("broadcast_to", {value, shape})};
}

Terms range(const NodeImport& node) {
  const Term start = node.input(0);
  if (is_fixed(node.input(2)) && node.fixed_number(2, "delta") == 0)
    fail(Code::format, "'delta' is 0");
  Term count;
  if (is_integer(start.dtype())) {
    const Term step = node.shape_input(2, "delta");
    const Term span = node.shape_input(1, "limit") - node.shape_input(0, "start");
    count = (span + (step - emit("clip", {step, step.scalar(-1), step.scalar(1)}))) / step;
  } else {
    const Term steps = (node.input(1) - start) / node.input(2);
    const Term whole = cast(steps, DType::int64);
    count = whole + cast(emit("less", {cast(whole, steps.dtype()), steps}), DType::int64);
  }
  return {cast(emit("arange", {count}), start.dtype()) * node.input(2) + start};
}

// Exporters store equal tensors once, and give the other parameters their names in this way.
Terms identity(const NodeImport& node) {
  const Term x = node.input(0);
  if (!node.builder().is_parameter(x.id()) || !node.wants_output(0)) return {x};
  return {{node.builder(), node.builder().add_parameter(node.message().outputs[0], x.id())}};
}

// ---- Shapes

Terms shape(const NodeImport& node) {
  return {extents(node.input(0), node.integer("start", 0), node.integer("end", INT64_MAX))};
}

Terms size(const NodeImport& node) {
  const Term x = node.input(0);
  Term count = x.integers({1});
  for (int axis = 0; axis < x.rank(); ++axis) count = extent(x, axis) * count;
  return {squeeze(count, 0)};
}

Terms reshape_rule(const NodeImport& node) {
  const Term x = node.input(0);
  const Term shape = node.shape_input(1, "shape");
  if (!shape.symbols() && !node.flag("allowzero") && shape.rank() == 1) {
    // Only a call can tell which are 0, and so keep the input's extents.
    const int64_t rank = shape.shape()[0];
    const Term own = concatenate({extents(x, 0, x.rank()), x.integers(Integers(rank))});
    const Term is_kept = emit("equal", {shape, shape.scalar(0)});
    return {reshape(x, emit("where", {is_kept, slice(own, 0, 0, rank), shape}))};
  }
  const Symbols symbols = shape.symbols().value_or(Symbols{});
  if (node.flag("allowzero") || std::ranges::count(symbols, Symbol{0, true}) == 0) {
    return {reshape(x, shape)};
  }
  // 0 keeps the input's extent.
  if (is_fixed(shape))
    return {emit("reshape", {x}, {{"shape", node.setting("shape", 1).value_or(Integers{})}})};
  Terms parts;
  for (int axis = 0; axis < std::ssize(symbols); ++axis) {
    parts.push_back(symbols[axis] == Symbol{0, true} ? extent(x, axis)
                                                     : slice(shape, 0, axis, axis + 1));
  }
  return {reshape(x, concatenate(parts))};
}

Terms flatten_rule(const NodeImport& node) {
  Term x = node.input(0);
  const int axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(1, x.rank());
  x = axis == x.rank() ? unsqueeze(x, axis) : flatten(x, axis, -1);
  if (axis == 1) return {x};
  return {axis == 0 ? unsqueeze(x, 0) : flatten(x, 0, axis - 1)};
}

Integers sorted_axes(Integers axes, int64_t rank) {
  if (rank > kMaxRank) unsupported("more than ", kMaxRank, " axes");
  for (int64_t& axis : axes) axis = normalize_axis(axis, static_cast<int>(rank));
  std::ranges::sort(axes);
  return axes;
}

// Without axes, those go that are 1 in every call.
Terms squeeze_rule(const NodeImport& node) {
  Term x = node.input(0);
  const Integers axes = sorted_axes(node.setting("axes", 1).value_or(Integers{}), x.rank());
  for (int axis = x.rank(); axis-- > 0;) {
    if (axes.empty() ? x.shape()[axis] == 1 : std::ranges::count(axes, axis) > 0)
      x = squeeze(x, axis);
  }
  return {x};
}

Terms unsqueeze_rule(const NodeImport& node) {
  Term x = node.input(0);
  const std::optional<Integers> axes = node.setting("axes", 1);
  if (!axes) fail(Code::format, "'axes' is missing");
  for (const int64_t axis : sorted_axes(*axes, x.rank() + std::ssize(*axes)))
    x = unsqueeze(x, axis);
  return {x};
}

// ---- Order and repetition

Terms transpose_rule(const NodeImport& node) {
  Integers reversed(node.input(0).rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return {transpose(node.input(0), node.integers("perm", reversed))};
}

Terms concat_rule(const NodeImport& node) {
  return {concatenate(node.all_inputs(), node.at("axis").integer())};
}

Terms expand(const NodeImport& node) {
  return {emit("broadcast_to", {node.input(0), node.shape_input(1, "shape")})};
}

Terms tile(const NodeImport& node) {
  Term x = node.input(0);
  const Term repeats = node.shape_input(1, "repeats");
  if (repeats.shape() != Shape{x.rank()})
    fail(Code::format, "'repeats' must have one number for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Term times = slice(repeats, 0, axis, axis + 1);
    if (times.symbols() == Symbols{{1, true}}) continue;
    const Term shape = concatenate({times, x.integers(Integers(x.rank() - axis, 1))});
    x = flatten(emit("broadcast_to", {unsqueeze(x, axis), shape}), axis, axis + 1);
  }
  return {x};
}

}  // namespace

void add_shape_rules(Rules& rules) {
  rules.insert(
      rules.end(),
      {{"Constant", {"value", "value_float", "value_floats", "value_int", "value_ints"}, constant},
       {"ConstantOfShape", {"value"}, constant_of_shape},
       {"Range", {"stash_type"}, range},
       {"Identity", {}, identity},
       {"Shape", {"start", "end"}, shape},
       {"Size", {}, size},
       {"Reshape", {"allowzero"}, reshape_rule},
       {"Flatten", {"axis"}, flatten_rule},
       {"Squeeze", {"axes"}, squeeze_rule},
       {"Unsqueeze", {"axes"}, unsqueeze_rule},
       {"Transpose", {"perm"}, transpose_rule},
       {"Concat", {"axis"}, concat_rule},
       {"Expand", {}, expand},
       {"Tile", {}, tile}});
}

}  // namespace hr::onnx
