#include "formats/onnx/export/document.hpp"

#include <utility>

#include "base/error.hpp"
#include "formats/onnx/schema.hpp"

namespace hr::onnx {
namespace {

using protobuf::Writer;

Writer describe_value(std::string_view name, const ValueType& type) {
  Writer shape;
  for (const int64_t extent : type.shape) {
    Writer dim;
    if (is_known(extent)) dim.integer(ValueField::dim_value, extent);
    if (const char* axis = extent_name(extent)) dim.text(ValueField::dim_param, axis);
    shape.message(ValueField::dim, dim);
  }
  Writer tensor;
  tensor.integer(ValueField::elem_type, element_type_of(type.dtype))
      .message(ValueField::shape, shape);
  return Writer()
      .text(ValueField::name, name)
      .message(ValueField::type, Writer().message(ValueField::tensor_type, tensor));
}

// A tensor but for its elements.
Writer describe_tensor(int64_t element_type, const Shape& shape) {
  Writer tensor;
  for (const int64_t extent : shape) tensor.integer(TensorField::dims, extent);
  return tensor.integer(TensorField::data_type, element_type);
}

// Each of these writes an attribute's value, and returns its kind.

int put(Writer& attribute, int64_t value) {
  attribute.integer(AttributeField::i, value);
  return AttributeKind::i;
}

int put(Writer& attribute, double value) {
  attribute.float32(AttributeField::f, static_cast<float>(value));
  return AttributeKind::f;
}

int put(Writer& attribute, const std::string& value) {
  attribute.text(AttributeField::s, value);
  return AttributeKind::s;
}

int put(Writer& attribute, const Integers& values) {
  for (const int64_t value : values) attribute.integer(AttributeField::ints, value);
  return AttributeKind::ints;
}

int put(Writer& attribute, const std::vector<std::string>& values) {
  for (const std::string& value : values) attribute.text(AttributeField::strings, value);
  return AttributeKind::strings;
}

int put(Writer& attribute, const Tensor& value) {
  const std::string_view elements(value.data<char>(), value.bytes());
  attribute.message(AttributeField::t,
                    describe_tensor(element_type_of(value.dtype()), value.shape())
                        .text(TensorField::raw_data, elements));
  return AttributeKind::t;
}

int put(Writer& attribute, const std::vector<float>& values) {
  for (const float value : values) attribute.float32(AttributeField::floats, value);
  return AttributeKind::floats;
}

int put(Writer& /*attribute*/, Subgraph /*value*/) { return AttributeKind::g; }

int64_t total_size(const std::vector<Bytes>& pieces) {
  int64_t size = 0;
  for (const Bytes piece : pieces) size += std::ssize(piece);
  return size;
}

// The version of the file format that came out with the opset.
int64_t ir_version(int64_t opset) { return opset <= 18 ? 8 : (opset <= 20 ? 9 : 10); }

}  // namespace

Ref Document::add_input(const std::string& name, const ValueType& type) {
  scopes_[open_].interface.message(GraphField::input, describe_value(name, type));
  return add_slot(name);
}

std::string Document::reserve_output(const std::string& name) {
  return value_names_.claim(value_names_.has(name) ? name + "_out" : name);
}

void Document::reserve_parameter(const std::string& name) {
  unwritten_[name] = value_names_.claim(name);
}

void Document::add_output(const std::string& reserved, Ref value, const ValueType& type) {
  if (slots_[value.index].producer < 0)
    value = add_node("Identity", reserved, {value}, {}, 1).front();
  slots_[value.index] = {reserved};
  scopes_[open_].interface.message(GraphField::output, describe_value(reserved, type));
}

Ref Document::add_parameter(const std::string& name, const Elements& elements) {
  const std::string reserved = unwritten_.at(name);
  unwritten_.erase(name);
  parameter_list_.member(reserved, name);
  return add_initializer(reserved, elements);
}

Ref Document::add_fixed(const std::string& name, const Elements& elements) {
  return add_initializer(value_names_.claim(name), elements);
}

Ref Document::add_stack(const std::string& name, const std::vector<std::string>& members,
                        const Shape& shape, std::vector<Bytes> pieces) {
  return add_initializer(list_stack(name, members), element_type_of(DType::float32), shape,
                         std::move(pieces));
}

Ref Document::add_stack(const std::string& name, const std::vector<std::string>& members,
                        const Elements& elements) {
  return add_initializer(list_stack(name, members), elements);
}

std::string Document::list_stack(const std::string& name, const std::vector<std::string>& members) {
  std::string reserved = value_names_.claim(name);
  for (const std::string& member : members) unwritten_.erase(member);
  parameter_list_.key(reserved).array(members);
  return reserved;
}

Ref Document::add_initializer(const std::string& reserved, const Elements& elements) {
  const Tensor& bytes = held_.emplace_back(elements.bytes);
  return add_initializer(reserved, elements.element_type, elements.shape,
                         {Bytes(bytes.data(), bytes.bytes())});
}

Ref Document::add_initializer(const std::string& reserved, int64_t element_type, const Shape& shape,
                              std::vector<Bytes> pieces) {
  slots_.push_back({reserved});
  const int64_t size = total_size(pieces);
  Writer tensor = describe_tensor(element_type, shape);
  tensor.text(TensorField::name, reserved).begin(TensorField::raw_data, size);
  Writer head;
  head.begin(GraphField::initializer, tensor.size() + size).append(tensor);
  initializers_.push_back({std::move(head), std::move(pieces)});
  return {static_cast<int>(slots_.size() - 1)};
}

Refs Document::add_node(std::string_view op, const std::string& name, const Refs& inputs,
                        const Settings& settings, int output_count) {
  Step step{op, node_names_.claim(name), inputs};
  while (!step.inputs.empty() && !step.inputs.back()) step.inputs.pop_back();
  for (const Setting& setting : settings) {
    // Names may still change, so a subgraph is encoded last.
    if (const auto* subgraph = std::get_if<Subgraph>(&setting.value)) {
      step.subgraphs.emplace_back(setting.name, *subgraph);
      continue;
    }
    Writer attribute;
    attribute.text(AttributeField::name, setting.name);
    const int kind =
        std::visit([&](const auto& value) { return put(attribute, value); }, setting.value);
    step.attributes.message(NodeField::attribute, attribute.integer(AttributeField::type, kind));
  }
  for (int output = 0; output < output_count; ++output) {
    step.outputs.push_back(add_slot(step.name, static_cast<int>(steps_.size())));
  }
  scopes_[open_].steps.push_back(static_cast<int>(steps_.size()));
  return steps_.emplace_back(std::move(step)).outputs;
}

Ref Document::add_outer_node(std::string_view op, const std::string& name, const Refs& inputs,
                             const Settings& settings) {
  const int inner = std::exchange(open_, 0);
  const Ref result = add_node(op, name, inputs, settings, 1).front();
  open_ = inner;
  return result;
}

Ref Document::add_constant(const Tensor& value) {
  return add_outer_node("Constant", "constant", {}, {{"value", value}});
}

void Document::open_subgraph(std::string_view name) {
  scopes_.push_back({name, open_});
  open_ = static_cast<int>(scopes_.size() - 1);
}

Subgraph Document::close_subgraph() { return {std::exchange(open_, scopes_[open_].parent)}; }

Ref Document::add_subgraph_input(const std::string& name, const ValueType& type) {
  const Ref input = add_slot(name);
  scopes_[open_].interface.message(GraphField::input,
                                   describe_value(slots_[input.index].name, type));
  return input;
}

// ONNX wants each output to be made inside the subgraph, and by a node of its own.
void Document::add_subgraph_output(const std::string& name, Ref value, const ValueType& type) {
  const Ref output = add_node("Identity", name, {value}, {}, 1).front();
  scopes_[open_].interface.message(GraphField::output,
                                   describe_value(slots_[output.index].name, type));
}

void Document::rename_producer(Ref value, const std::string& layer) {
  Step& step = steps_[slots_[value.index].producer];
  step.name = layer;
  for (const Ref output : step.outputs) slots_[output.index].name = value_names_.claim(step.name);
}

void Document::write(Destination& destination) const {
  const Writer graph = encode(scopes_.front());
  int64_t weights = 0;
  for (const auto& [head, pieces] : initializers_) weights += head.size() + total_size(pieces);

  Writer model;
  model.integer(ModelField::ir_version, ir_version(opset_))
      .text(ModelField::producer_name, "Headrace")
      .message(ModelField::opset_import,
               Writer().text(OpsetField::domain, "").integer(OpsetField::version, opset_));
  const auto add_metadata = [&](std::string_view key, std::string_view text) {
    model.message(ModelField::metadata,
                  Writer().text(EntryField::key, key).text(EntryField::value, text));
  };
  add_metadata(kParametersKey, json::Writer(parameter_list_).end_object().text());
  if (!quantized_.empty()) add_metadata(kQuantizedKey, json::Writer().array(quantized_).text());
  model.begin(ModelField::graph, graph.size() + weights).append(graph);
  if (model.size() + weights > kLargestFile) {
    fail(Code::value, "the model would take ", model.size() + weights,
         " bytes, but an ONNX file holds at most 2 GiB; save it as .safetensors instead");
  }

  destination.open(model.size() + weights);
  destination.write(model.bytes());
  for (const auto& [head, pieces] : initializers_) {
    destination.write(head.bytes());
    for (const Bytes piece : pieces) destination.write(piece.data(), std::ssize(piece));
  }
  destination.commit();
}

Ref Document::add_slot(const std::string& name, int producer) {
  slots_.push_back({value_names_.claim(name), producer});
  return {static_cast<int>(slots_.size() - 1)};
}

Writer Document::encode(const Step& step) const {
  Writer node;
  for (const Ref input : step.inputs)
    node.text(NodeField::input, input ? slots_[input.index].name : "");
  for (const Ref output : step.outputs) node.text(NodeField::output, slots_[output.index].name);
  node.text(NodeField::name, step.name).text(NodeField::op_type, step.op).append(step.attributes);
  for (const auto& [name, subgraph] : step.subgraphs) {
    node.message(NodeField::attribute,
                 Writer()
                     .text(AttributeField::name, name)
                     .message(AttributeField::g, encode(scopes_[subgraph.index]))
                     .integer(AttributeField::type, AttributeKind::g));
  }
  return node;
}

Writer Document::encode(const Scope& scope) const {
  Writer graph;
  for (const int step : scope.steps) graph.message(GraphField::node, encode(steps_[step]));
  return graph.text(GraphField::name, scope.name).append(scope.interface);
}

}  // namespace hr::onnx
