#include "graph/graph.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "base/utf8.hpp"
#include "graph/symbols.hpp"
#include "graph/weights.hpp"
#include "tensor/element_cast.hpp"

namespace hr {
namespace {

constexpr size_t kLongestName = 1024;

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

void Graph::add_output(std::string_view name, ValueId value) {
  require_valid_name(name);
  if (outputs_.find(name) != kNoValue) {
    fail(Code::name, "the graph already has an output ", quote(name));
  }
  outputs_.push_back({std::string(name), value});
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

// Inputs and parameters share their names, because a gradient may be asked of either.
void Graph::require_free(std::string_view name) const {
  require_valid_name(name);
  if (inputs_.find(name) != kNoValue || find_parameter(name) != kNoValue) {
    fail(Code::name, "the graph already has ",
         find_parameter(name) == kNoValue ? "an input " : "a parameter ", quote(name));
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
