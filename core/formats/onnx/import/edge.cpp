#include "formats/onnx/import/edge.hpp"

#include <algorithm>

#include "graph/extents.hpp"
#include "tensor/element_cast.hpp"

namespace hr::onnx {
namespace {

ValueIds ids_of(const Edges& edges) {
  ValueIds ids;
  for (const Edge edge : edges) ids.push_back(edge.id());
  return ids;
}

std::optional<int64_t> known_integer(Edge x) {
  const std::optional<Symbols> symbols = x.symbols();
  if (!symbols || symbols->size() != 1 || !symbols->front().known) return std::nullopt;
  return symbols->front().value;
}

// `shape` as the attribute of a reshape of x, if it can be put so.
std::optional<Integers> fixed_shape(const Shape& x, Edge shape) {
  const std::optional<Symbols> symbols = shape.symbols();
  if (!symbols || shape.rank() != 1) return std::nullopt;
  Integers fixed;
  for (const auto& [extent, known] : *symbols) {
    const auto axis = static_cast<int>(fixed.size());
    const bool kept = !known && extent != kUnknown && axis < x.rank() && x[axis] == extent;
    if (!kept && (!known || extent == 0)) return std::nullopt;
    fixed.push_back(kept ? 0 : extent);
  }
  return fixed;
}

}  // namespace

Edge Edge::scalar(double number) const {
  const Tensor tensor = Tensor::empty(dtype(), {});
  visit_dtype(dtype(), [&]<class Element>(Element) {
    *tensor.data<Element>() = element_cast<Element>(number);
  });
  return {*draft_, draft_->add_constant(tensor)};
}

Edge Edge::integers(const Integers& values) const {
  const Tensor tensor = Tensor::empty(DType::int64, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<int64_t>());
  return {*draft_, draft_->add_constant(tensor)};
}

Edge apply(std::string_view op, const Edges& inputs, const Attributes& attributes,
           const Edges& parameters) {
  return apply_all(op, inputs, attributes, parameters).front();
}

Edges apply_all(std::string_view op, const Edges& inputs, const Attributes& attributes,
                const Edges& parameters) {
  Draft& draft = inputs.front().draft();
  Edges outputs;
  for (const ValueId id : draft.apply(op, ids_of(inputs), attributes, ids_of(parameters))) {
    outputs.emplace_back(draft, id);
  }
  return outputs;
}

Edge arithmetic(std::string_view op, Edge a, Edge b) {
  if (size_of(a.dtype()) == 1 && a.dtype() == b.dtype()) {
    const Edge wide = arithmetic(op, cast(a, DType::int32), cast(b, DType::int32));
    return wide.dtype() == DType::boolean ? wide : cast(wide, a.dtype());
  }
  return apply(op == "div" && is_integer(a.dtype()) ? "trunc_divide" : op, {a, b});
}

Edge operator-(Edge x) { return is_integer(x.dtype()) ? x.scalar(0) - x : apply("neg", {x}); }

Edge modulo(Edge a, Edge b) {
  const Edge rest = a - a / b * b;
  const Edge zero = a.scalar(0);
  const Edge wrong_sign =
      apply("where", {arithmetic("less", b, zero), arithmetic("greater", rest, zero),
                      arithmetic("less", rest, zero)});
  return apply("where", {wrong_sign, rest + b, rest});
}

Edge cast(Edge x, DType dtype) {
  return x.dtype() == dtype ? x : apply("cast", {x}, {{"dtype", to_string(dtype)}});
}

Edge concatenate(const Edges& parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : apply("concat", parts, {{"axis", axis}});
}

Edge squeeze(Edge x, int64_t axis) { return apply("squeeze", {x}, {{"axis", axis}}); }

Edge unsqueeze(Edge x, int64_t axis) { return apply("unsqueeze", {x}, {{"axis", axis}}); }

Edge flatten(Edge x, int64_t first_axis, int64_t last_axis) {
  return apply("flatten", {x}, {{"start_axis", first_axis}, {"end_axis", last_axis}});
}

// Exporters undo the transposes that ONNX's recurrent ops make, so two in a row become one or none.
Edge transpose(Edge x, Integers axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  const Edge plain = apply("transpose", {x}, {{"axes", axes}});
  const Node* earlier = x.draft().producer(x.id());
  if (earlier == nullptr || earlier->op->name != "transpose") return plain;
  for (int64_t& axis : axes) axis = earlier->attributes.integers("axes")[axis];
  const Edge source(x.draft(), earlier->inputs[0]);
  return std::ranges::is_sorted(axes) ? source : apply("transpose", {source}, {{"axes", axes}});
}

Edge flip(Edge x, int64_t axis) { return apply("slice", {x}, {{"axis", axis}, {"step", -1}}); }

Edge slice(Edge x, int64_t axis, int64_t start, int64_t stop) {
  return apply("slice", {x}, {{"axis", axis}, {"start", start}, {"stop", stop}});
}

Edge slice(Edge x, int64_t axis, Edge start, Edge stop, int64_t step) {
  Attributes settings{{"axis", axis}, {"step", step}};
  const std::optional<int64_t> first = known_integer(start);
  const std::optional<int64_t> last = known_integer(stop);
  if (!first || !last) return apply("dynamic_slice", {x, start, stop}, settings);
  // Without bounds that only stand for the ends, a named extent can stay named.
  if (*first != (step > 0 ? 0 : -1)) settings.set("start", *first);
  if (step > 0 ? *last < INT64_MAX : *last > -INT64_MAX) settings.set("stop", *last);
  return apply("slice", {x}, settings);
}

Edge reshape(Edge x, Edge shape) {
  const std::optional<Integers> fixed = fixed_shape(x.shape(), shape);
  if (!fixed) return apply("dynamic_reshape", {x, shape});
  return apply("reshape", {x}, {{"shape", *fixed}});
}

Edge extents(Edge x, int64_t first, int64_t last) {
  const Edge all = apply("shape", {x});
  return first == 0 && last >= x.rank() ? all : slice(all, 0, first, last);
}

Edge positions(Edge x, int axis) {
  Edge steps = apply("arange", {extent(x, axis)});
  while (steps.rank() < x.rank() - axis) steps = unsqueeze(steps, -1);
  return steps;
}

Edge with_extent(Edge x, int axis, int64_t extent) {
  if (is_known(x.shape()[axis])) return x;
  Integers shape(x.rank());
  shape[axis] = extent;
  return apply("reshape", {x}, {{"shape", shape}});
}

std::vector<double> numbers_in(Edge x) {
  const Tensor tensor = x.draft().evaluate(cast(x, DType::float64).id());
  return {tensor.data<double>(), tensor.data<double>() + tensor.count()};
}

}  // namespace hr::onnx
