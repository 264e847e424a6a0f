#include "graph/graph.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "base/utf8.hpp"
#include "graph/custom_op.hpp"
#include "graph/operands.hpp"
#include "graph/result_count.hpp"
#include "graph/symbols.hpp"
#include "graph/weights.hpp"
#include "tensor/element_cast.hpp"

namespace hr {
namespace {

constexpr size_t kLongestName = 1024;

// `inputs` with an entry for each one that the op declares.
ValueIds completed_inputs(const Op& op, ValueIds inputs) {
  const bool repeats = op.internal || op.inputs.back().kind == InputSpec::Kind::variadic;
  if (inputs.size() > op.inputs.size() && !repeats) {
    fail(Code::value, "got ", inputs.size(), " inputs, but takes only ", list_names(op.inputs));
  }
  inputs.resize(std::max(inputs.size(), op.inputs.size()), kNoValue);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] == kNoValue && op.input(index).kind != InputSpec::Kind::optional) {
      fail(Code::value, "the input ", quote(op.input(index).name), " is required");
    }
  }
  return inputs;
}

Node make_node(const Op& op, std::string name, ValueIds inputs, const Attributes& attributes) {
  Node node{.op = &op, .name = std::move(name)};
  with_context([&] { return to_string(node); },
               [&] {
                 node.inputs = completed_inputs(op, std::move(inputs));
                 node.attributes = attributes.completed(op.attributes);
               });
  return node;
}

void require_parameters(const Node& node, const std::vector<ParameterSpec>& specs,
                        const ValueIds& given, const ValueTypes& types) {
  if (given.size() != specs.size()) {
    fail(Code::value, "got ", given.size(), " parameters, but has ", list_names(specs));
  }
  for (size_t index = 0; index < specs.size(); ++index) {
    const std::string name = quote(concat(node.name, ".", specs[index].name));
    if (given[index] == kNoValue) fail(Code::value, "the parameter ", name, " is required");
    const ValueType& type = types[given[index]];
    if (type.dtype != DType::float32) {
      fail(Code::dtype, name, " must be float32, but is ", type.dtype);
    }
    if (type.shape != specs[index].shape) {
      fail(Code::shape, "needs ", name, " to have shape ", specs[index].shape,
           ", but it has shape ", type.shape);
    }
  }
}

// With a name, an extent such as that of concat(past, new) can be followed through later shapes, so
// that a rewrite can tell that two of them are equal.
void name_extents(Shape& shape, ValueId id) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == kUnknown) shape[axis] = named_extent(concat("?", id, ".", axis));
  }
}

}  // namespace

void require_valid_name(std::string_view name) {
  if (name.empty() || name.size() > kLongestName) {
    fail(Code::value, "a name must have 1 to ", kLongestName, " bytes, but ", quote(name), " has ",
         name.size());
  }
  if (!is_utf8(name) || name.find('\0') != std::string_view::npos) {
    fail(Code::value, "a name must be UTF-8 without NUL, but ", quote(as_utf8(name)), " is not");
  }
}

ValueId require_named(const NamedValues& values, std::string_view name, std::string_view kind) {
  const ValueId id = values.find(name);
  if (id == kNoValue) {
    fail(Code::name, "there is no ", kind, " ", quote(name), "; there are: ", list_names(values));
  }
  return id;
}

int64_t count_results(const Graph& graph, const OpCall& call) {
  const Op& op = find_op(call.op);
  if (!op.gives_list()) return op.output_count();
  const Node node =
      make_node(op, call.name.value_or(std::string(op.name)), call.inputs, call.attributes);
  return std::ssize(infer_outputs(node, graph.types()));
}

ValueId Graph::add_input(std::string_view name, const ValueType& type) {
  require_free(name);
  Shape fixed = type.shape;
  for (int axis = 0; axis < fixed.rank(); ++axis) fixed[axis] = std::max<int64_t>(fixed[axis], 1);
  byte_size(type.dtype, fixed);
  return add_named(inputs_, {.origin = Value::Origin::input, .name = std::string(name)}, type);
}

ValueId Graph::add_parameter(std::string_view name, const Shape& shape, Initializer initializer) {
  require_free(name);
  byte_size(DType::float32, shape);
  return add_named(
      parameters_,
      {.origin = Value::Origin::parameter, .name = std::string(name), .initializer = initializer},
      {DType::float32, shape});
}

ValueId Graph::add_parameter(std::string_view name, const Tensor& value) {
  return adopt_parameter(name, as_weights(name, value).copy_to(host_device()));
}

ValueId Graph::add_constant(const Tensor& value) {
  return adopt_constant(value.copy_to(host_device()));
}

ValueId Graph::add_scalar(double number, DType dtype) {
  const Tensor scalar = Tensor::empty(dtype, {});
  visit_dtype(dtype, [&]<class Element>(Element) {
    const auto stored =
        element_cast<double>(*scalar.data<Element>() = element_cast<Element>(number));
    const bool fits = std::is_floating_point_v<Element>
                          ? std::isfinite(stored) == std::isfinite(number)
                          : stored == number && number < 0x1p63;
    if (!fits) {
      fail(Code::dtype, "the number ", number, " does not fit ", dtype,
           "; dtypes are never promoted, so cast the other operand");
    }
  });
  return adopt_constant(scalar);
}

ValueIds Graph::apply(const OpCall& call) {
  Node node = start_layer(call);
  const ValueTypes output_types = infer_outputs(node, types_);
  if (node.op->parameters) {
    with_context([&] { return to_string(node); }, [&] { attach_parameters(node, call.reuse); });
  }
  return finish_layer(std::move(node), output_types);
}

void Graph::add_output(std::string_view name, ValueId value) {
  require_valid_name(name);
  if (outputs_.find(name) != kNoValue) {
    fail(Code::name, "the graph already has an output ", quote(name));
  }
  outputs_.push_back({std::string(name), value});
}

void Graph::push_scope(std::string_view name) {
  require_valid_name(name);
  require_valid_name(scoped(name));
  prefixes_.push_back(scoped(name) + ".");
}

void Graph::pop_scope() {
  if (prefixes_.empty()) fail(Code::state, "the graph has no open scope to end");
  prefixes_.pop_back();
}

std::string Graph::scoped(std::string_view name) const {
  return prefixes_.empty() ? std::string(name) : concat(prefixes_.back(), name);
}

ValueId Graph::require_visible_parameter(std::string_view name) const {
  for (const std::string& prefix : std::views::reverse(prefixes_)) {
    if (const ValueId id = find_parameter(concat(prefix, name)); id != kNoValue) return id;
  }
  return require_named(parameters_, name, "parameter");
}

void Graph::set_initializer(ValueId parameter, const Initializer& initializer) {
  values_[parameter].initializer = initializer;
  values_[parameter].data = {};
  values_[parameter].quantized = nullptr;
}

void Graph::set_attribute(size_t node, std::string_view name, AttributeValue value) {
  nodes_[node].attributes.set(name, std::move(value));
}

void Graph::add_atomically(FunctionRef<void()> build) {
  const ValueId values = value_count();
  const size_t nodes = nodes_.size();
  const size_t statistics = statistics_.size();
  try {
    build();
  } catch (...) {
    for (; statistics_.size() > statistics; statistics_.pop_back()) {
      values_[statistics_.back()].statistic = false;
    }
    for (; nodes_.size() > nodes; nodes_.pop_back()) layer_uses_.erase(nodes_.back().name);
    // These counts only say where the search for a free name starts, so lower ones are as good.
    for (auto& [layer, uses] : layer_uses_) uses = 1;
    next_numbers_.clear();
    values_.resize(values);
    types_.resize(values);
    inputs_.pop_from(values);
    parameters_.pop_from(values);
    throw;
  }
}

ValueId Graph::adopt_parameter(std::string_view name, const Tensor& value) {
  Tensor data = as_weights(name, value);
  const ValueId id = add_parameter(name, value.shape(), {});
  values_[id].data = std::move(data);
  return id;
}

ValueId Graph::adopt_parameter(std::string_view name,
                               std::shared_ptr<const QuantizedTensor> value) {
  const ValueId id = add_parameter(name, value->shape, {});
  set_quantized(id, std::move(value));
  return id;
}

ValueId Graph::adopt_constant(const Tensor& value) {
  return add_value({.origin = Value::Origin::constant, .data = value}, constant_type(value));
}

ValueIds Graph::apply_with_parameters(const OpCall& call, const ValueIds& parameters) {
  Node node = start_layer(call);
  const ValueTypes output_types = infer_outputs(node, types_);
  std::vector<ParameterSpec> specs;
  with_context([&] { return to_string(node); },
               [&] {
                 if (node.op->parameters) specs = node.op->parameters(Operands(node, types_));
                 require_parameters(node, specs, parameters, types_);
               });
  for (size_t index = 0; index < specs.size(); ++index) {
    if (specs[index].statistic) mark_statistic(parameters[index]);
    node.inputs.push_back(parameters[index]);
  }
  return finish_layer(std::move(node), output_types);
}

Tensor Graph::exchange_data(ValueId parameter, Tensor data) {
  values_[parameter].quantized = nullptr;
  return std::exchange(values_[parameter].data, std::move(data));
}

void Graph::set_quantized(ValueId parameter, std::shared_ptr<const QuantizedTensor> value) {
  values_[parameter].data = {};
  values_[parameter].quantized = std::move(value);
}

bool Graph::is_quantized() const {
  return std::ranges::any_of(parameters_, [&](const NamedValue& parameter) {
    return values_[parameter.id].quantized != nullptr;
  });
}

ValueIds Graph::append(const Op& op, std::string name, ValueIds inputs,
                       const Attributes& attributes) {
  // A layer that runs as one kernel still has its parameters after the inputs that it declares.
  const auto declared = op.parameters ? inputs.begin() + std::ssize(op.inputs) : inputs.end();
  const ValueIds parameters(declared, inputs.end());
  inputs.erase(declared, inputs.end());
  Node node = make_node(op, std::move(name), std::move(inputs), attributes);
  node.inputs.insert(node.inputs.end(), parameters.begin(), parameters.end());
  ValueTypes output_types = infer_outputs(node, types_);
  for (ValueId id = value_count(); ValueType& type : output_types) name_extents(type.shape, id++);
  return add_node(std::move(node), output_types);
}

NamedValues Graph::trainable_parameters() const {
  NamedValues trainable;
  for (const NamedValue& parameter : parameters_) {
    if (!values_[parameter.id].statistic) trainable.push_back(parameter);
  }
  return trainable;
}

NamedValues Graph::unfrozen_parameters() const {
  NamedValues unfrozen;
  for (const NamedValue& parameter : trainable_parameters()) {
    if (!values_[parameter.id].frozen) unfrozen.push_back(parameter);
  }
  return unfrozen;
}

std::optional<float> Graph::number_in(ValueId id) const {
  const bool constant =
      id >= 0 && id < value_count() && values_[id].origin == Value::Origin::constant;
  if (!constant || types_[id] != ValueType{DType::float32, {}}) return std::nullopt;
  return *values_[id].data.data<float>();
}

void Graph::require_not_defaulted(const std::string& input) const {
  if (!defaulted_inputs_.contains(input)) return;
  const bool is_parameter = find_parameter(input) != kNoValue;
  fail(Code::value, quote(input), " cannot be given as an input: its default in the ONNX file is ",
       is_parameter ? "a parameter of the model. Set it with load_parameters, or "
                    : "built into the model. Leave it out, or ",
       "remove its initializer from the file to make it an ordinary input");
}

ValueId Graph::add_value(Value value, const ValueType& type) {
  types_.push_back(type);
  values_.push_back(std::move(value));
  return value_count() - 1;
}

ValueId Graph::add_named(NamedValues& list, Value value, const ValueType& type) {
  const ValueId id = add_value(std::move(value), type);
  list.push_back({values_[id].name, id});
  return id;
}

ValueIds Graph::add_node(Node node, const ValueTypes& output_types) {
  for (const ValueType& type : output_types) {
    node.outputs.push_back(add_value({.name = node.name}, type));
  }
  return nodes_.emplace_back(std::move(node)).outputs;
}

void Graph::mark_statistic(ValueId id) {
  if (values_[id].origin != Value::Origin::parameter || values_[id].statistic) return;
  statistics_.push_back(id);
  values_[id].statistic = true;
}

// Inputs and parameters share their names, because a gradient may be asked of either.
void Graph::require_free(std::string_view name) const {
  require_valid_name(name);
  if (inputs_.find(name) != kNoValue || find_parameter(name) != kNoValue) {
    fail(Code::name, "the graph already has ",
         find_parameter(name) == kNoValue ? "an input " : "a parameter ", quote(name));
  }
}

Node Graph::start_layer(const OpCall& call) {
  const Op& op = find_op(call.op);
  if (op.internal && !is_custom(op)) fail(Code::name, "there is no op ", quote(call.op));
  Node node = make_node(op, layer_name(call), call.inputs, call.attributes);
  node.scope = call.scope;
  return node;
}

// Later uses of a layer are named "layer:2" and so on.
ValueIds Graph::finish_layer(Node node, const ValueTypes& output_types) {
  const std::string layer = node.name;
  int& uses = layer_uses_[layer];
  while (++uses > 1) {
    node.name = concat(layer, ":", uses);
    if (layer_uses_.emplace(node.name, 1).second) break;
  }
  return add_node(std::move(node), output_types);
}

std::string Graph::layer_name(const OpCall& call) {
  if (!call.name) {
    if (call.reuse) fail(Code::value, call.op, ": reuse needs the name of the layer to share with");
    const std::string stem = scoped(call.op);
    int& number = next_numbers_[stem];
    while (has_layer(concat(stem, "_", number))) ++number;
    std::string name = concat(stem, "_", number);
    require_valid_name(name);
    return name;
  }
  require_valid_name(*call.name);
  std::string name = scoped(*call.name);
  require_valid_name(name);
  if (!call.reuse && has_layer(name)) {
    fail(Code::name, "the graph already has a layer ", quote(name),
         "; choose another name, or ask for reuse to share its parameters");
  }
  return name;
}

void Graph::attach_parameters(Node& node, bool reuse) {
  std::vector<ParameterSpec> specs = node.op->parameters(Operands(node, types_));
  const bool repeated = has_layer(node.name);
  for (ParameterSpec& spec : specs) {
    spec.name = concat(node.name, ".", spec.name);
    byte_size(DType::float32, spec.shape);
    const ValueId shared = reuse ? find_parameter(spec.name) : kNoValue;
    if (shared == kNoValue && repeated) {
      fail(Code::name, "the layer to reuse has no parameter ", quote(spec.name));
    }
    if (shared == kNoValue) {
      require_free(spec.name);
    } else if (types_[shared].shape != spec.shape) {
      fail(Code::shape, "needs ", quote(spec.name), " to have shape ", spec.shape,
           ", but the one to reuse has shape ", types_[shared].shape);
    }
  }
  for (const auto& [name, shape, initializer, statistic] : specs) {
    const ValueId shared = find_parameter(name);
    node.inputs.push_back(shared != kNoValue ? shared : add_parameter(name, shape, initializer));
    if (statistic) mark_statistic(node.inputs.back());
  }
}

std::vector<const Node*> nodes_needed_for(const Graph& graph, const ValueIds& roots) {
  std::set<ValueId> needed(roots.begin(), roots.end());
  std::vector<const Node*> nodes;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const auto is_needed = [&](ValueId id) { return needed.contains(id); };
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    nodes.push_back(&node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace hr
