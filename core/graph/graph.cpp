#include "graph/graph.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "graph/operands.hpp"
#include "graph/weights.hpp"
#include "tensor/element_cast.hpp"

namespace hr {
namespace {

constexpr size_t kLongestName = 1024;

void require_valid_name(std::string_view name) {
  if (name.empty() || name.size() > kLongestName) {
    fail(Code::value, "a name must have 1 to ", kLongestName, " bytes, but ", quote(name), " has ",
         name.size());
  }
}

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

}  // namespace

ValueId find_named(const NamedValues& values, std::string_view name) {
  const auto found = std::ranges::find(values, name, &NamedValue::name);
  return found != values.end() ? found->id : kNoValue;
}

ValueId require_named(const NamedValues& values, std::string_view name, std::string_view kind) {
  const ValueId id = find_named(values, name);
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
  Tensor data = as_weights(name, value).copy_to(host_device());
  const ValueId id = add_parameter(name, value.shape(), {});
  values_[id].data = std::move(data);
  return id;
}

ValueId Graph::add_constant(const Tensor& value) {
  return add_value({.origin = Value::Origin::constant, .data = value.copy_to(host_device())},
                   {value.dtype(), value.shape()});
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
  return add_constant(scalar);
}

ValueIds Graph::apply(const OpCall& call) {
  const Op& op = find_op(call.op);
  if (op.internal) fail(Code::name, "there is no op ", quote(call.op));
  const std::string layer = layer_name(call);
  Node node = make_node(op, layer, call.inputs, call.attributes);
  const ValueTypes output_types = infer_outputs(node, types_);
  if (op.parameters) {
    with_context([&] { return to_string(node); }, [&] { attach_parameters(node, call.reuse); });
  }
  if (const int uses = ++layer_uses_[layer]; uses > 1) node.name = concat(layer, ":", uses);
  return add_node(std::move(node), output_types);
}

void Graph::add_output(std::string_view name, ValueId value) {
  require_valid_name(name);
  if (find_named(outputs_, name) != kNoValue) {
    fail(Code::name, "the graph already has an output ", quote(name));
  }
  outputs_.push_back({std::string(name), value});
}

ValueIds Graph::append(const Op& op, std::string name, ValueIds inputs,
                       const Attributes& attributes) {
  Node node = make_node(op, std::move(name), std::move(inputs), attributes);
  const ValueTypes output_types = infer_outputs(node, types_);
  return add_node(std::move(node), output_types);
}

NamedValues Graph::trainable_parameters() const {
  NamedValues trainable = parameters_;
  std::erase_if(trainable, [&](const NamedValue& named) { return values_[named.id].statistic; });
  return trainable;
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

// Inputs and parameters share their names, because a gradient may be asked of either.
void Graph::require_free(std::string_view name) const {
  require_valid_name(name);
  const bool is_input = find_named(inputs_, name) != kNoValue;
  if (is_input || find_named(parameters_, name) != kNoValue) {
    fail(Code::name, "the graph already has ", is_input ? "an input " : "a parameter ",
         quote(name));
  }
}

std::string Graph::layer_name(const OpCall& call) const {
  if (!call.name) {
    if (call.reuse) fail(Code::value, call.op, ": reuse needs the name of the layer to share with");
    for (int number = 0;; ++number) {
      std::string name = concat(call.op, "_", number);
      if (!layer_uses_.contains(name)) return name;
    }
  }
  require_valid_name(*call.name);
  if (!call.reuse && layer_uses_.contains(*call.name)) {
    fail(Code::name, "the graph already has a layer ", quote(*call.name),
         "; choose another name, or ask for reuse to share its parameters");
  }
  return *call.name;
}

void Graph::attach_parameters(Node& node, bool reuse) {
  std::vector<ParameterSpec> specs = node.op->parameters(Operands(node, types_));
  const bool repeated = layer_uses_.contains(node.name);
  for (ParameterSpec& spec : specs) {
    spec.name = concat(node.name, ".", spec.name);
    byte_size(DType::float32, spec.shape);
    const ValueId shared = reuse ? find_named(parameters_, spec.name) : kNoValue;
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
    const ValueId shared = find_named(parameters_, name);
    node.inputs.push_back(shared != kNoValue ? shared : add_parameter(name, shape, initializer));
    if (statistic) values_[node.inputs.back()].statistic = true;
  }
}

}  // namespace hr
