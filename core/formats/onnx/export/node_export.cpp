#include "formats/onnx/export/node_export.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "formats/onnx/export/quantized.hpp"
#include "formats/onnx/schema.hpp"
#include "tensor/element_cast.hpp"

namespace hr::onnx {

// A constant is a node, and not an initializer, so that it does not come back as a parameter.
Ref value_of(Export& state, ValueId id) {
  Ref& known = state.values[id];
  if (known) return known;
  const Value& value = state.graph.value(id);
  known = value.origin == Value::Origin::parameter ? export_parameter(state.document, value)
                                                   : state.document.add_constant(value.data);
  return known;
}

Ref NodeExport::int64_input(int index) const {
  if (dtype(index) == DType::int64) return input(index);
  return state_.document
      .add_node("Cast", node().name + "/Cast", {input(index)},
                {{"to", element_type_of(DType::int64)}}, 1)
      .front();
}

Ref NodeExport::add(std::string_view op, const Refs& inputs, const Settings& settings) {
  last_ =
      state_.document.add_node(op, hr::concat(node().name, "/", op), inputs, settings, 1).front();
  return last_;
}

Refs NodeExport::add_main(std::string_view op, const Refs& inputs, const Settings& settings,
                          int output_count) {
  Refs outputs = state_.document.add_node(op, hr::concat(node().name, "/", op), inputs, settings,
                                          output_count);
  if (!std::exchange(has_main_, true)) state_.document.rename_producer(outputs[0], node().name);
  return outputs;
}

void NodeExport::finish() {
  if (last_ && !has_main_) state_.document.rename_producer(last_, node().name);
}

Ref NodeExport::scalar(double number, DType dtype) {
  const Tensor tensor = Tensor::empty(dtype, {});
  visit_dtype(dtype, [&]<class Element>(Element) {
    *tensor.data<Element>() = element_cast<Element>(number);
  });
  return add("Constant", {}, {{"value", tensor}});
}

Ref NodeExport::integers(const Integers& values) {
  const Tensor tensor = Tensor::empty(DType::int64, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<int64_t>());
  return add("Constant", {}, {{"value", tensor}});
}

Ref NodeExport::cast(Ref x, DType dtype) {
  return add("Cast", {x}, {{"to", element_type_of(dtype)}});
}

Ref NodeExport::unsqueeze(Ref x, const Integers& axes) {
  return axes.empty() ? x : add("Unsqueeze", {x, integers(axes)});
}

Ref NodeExport::swap_last_axes(Ref x, int rank) {
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[rank - 2], axes[rank - 1]);
  return transpose(x, axes);
}

Ref NodeExport::slice(Ref x, int64_t axis, int64_t start, int64_t stop, int64_t step) {
  return add("Slice", {x, integers({start}), integers({stop}), integers({axis}),
                       step != 1 ? integers({step}) : Ref()});
}

Ref NodeExport::concat(const Refs& parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : add("Concat", parts, {{"axis", axis}});
}

Ref NodeExport::extent(Ref x, int axis) {
  return add("Gather", {add("Shape", {x}), scalar(axis, DType::int64)});
}

Ref NodeExport::count_to(Ref stop) {
  return add("Range", {scalar(0, DType::int64), stop, scalar(1, DType::int64)});
}

Ref NodeExport::valid_steps(Ref x, int rank, int lengths, int steps_axis) {
  const auto with_axes_after = [&](Ref vector, int count) {
    Integers axes(count);
    std::iota(axes.begin(), axes.end(), 1);
    return unsqueeze(vector, axes);
  };
  return add("Less", {with_axes_after(count_to(extent(x, steps_axis)), rank - 1 - steps_axis),
                      with_axes_after(int64_input(lengths), rank - 1)});
}

}  // namespace hr::onnx
