// The half of Graph that adds nodes: it checks a call, names the layer within the open scopes, and
// gives it its parameters.
#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "graph/custom_op.hpp"
#include "graph/graph.hpp"
#include "graph/operands.hpp"
#include "graph/result_count.hpp"
#include "graph/symbols.hpp"

namespace hr {
namespace {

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

int64_t count_results(const Graph& graph, const OpCall& call) {
  const Op& op = find_op(call.op);
  if (!op.gives_list()) return op.output_count();
  const Node node =
      make_node(op, call.name.value_or(std::string(op.name)), call.inputs, call.attributes);
  return std::ssize(infer_outputs(node, graph.types()));
}

ValueIds Graph::apply(const OpCall& call) {
  Node node = start_layer(call);
  const ValueTypes output_types = infer_outputs(node, types_);
  if (node.op->parameters) {
    with_context([&] { return to_string(node); }, [&] { attach_parameters(node, call.reuse); });
  }
  return finish_layer(std::move(node), output_types);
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

}  // namespace hr
