#include "formats/onnx/import/imported_value.hpp"

#include <algorithm>

#include "graph/extents.hpp"

namespace hr::onnx {

std::vector<double> numbers_in(Term x) {
  const Tensor tensor = builder_of(x).evaluate(cast(x, DType::float64).id());
  return {tensor.data<double>(), tensor.data<double>() + tensor.count()};
}

Terms emit_layer(std::string_view op, const Terms& inputs, const Attributes& attributes,
                 const Terms& parameters) {
  ImportBuilder& builder = builder_of(inputs.front());
  return terms_of(builder, builder.apply_layer(op, ids_of(inputs), attributes, ids_of(parameters)));
}

// Exporters undo the transposes that ONNX's recurrent ops make, so two in a row become one or none.
Term transpose(Term x, Integers axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  const Term plain = emit("transpose", {x}, {{"axes", axes}});
  const Node* earlier = builder_of(x).producer(x.id());
  if (earlier == nullptr || earlier->op->name != "transpose") return plain;
  for (int64_t& axis : axes) axis = earlier->attributes.integers("axes")[axis];
  const Term source(x.builder(), earlier->inputs[0]);
  return std::ranges::is_sorted(axes) ? source : emit("transpose", {source}, {{"axes", axes}});
}

Term move_axis(Term x, int from, int to) {
  if (from == to) return x;
  Integers axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != from) axes.push_back(axis);
  }
  axes.insert(axes.begin() + to, from);
  return transpose(x, axes);
}

}  // namespace hr::onnx
