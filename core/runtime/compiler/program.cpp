#include "runtime/compiler/program.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/error.hpp"
#include "graph/rewrite.hpp"
#include "graph/schedule/schedule.hpp"
#include "kernels/devices.hpp"
#include "runtime/compiler/fusion.hpp"

namespace hr {
namespace {

// Drops the nodes that `roots` do not depend on through `inputs_of`, and marks the values they do.
template <class InputsOf>
std::vector<bool> prune(std::vector<const Node*>& nodes, const ValueIds& roots, ValueId value_count,
                        InputsOf inputs_of) {
  std::vector<bool> needed(value_count);
  const auto mark = [&](const ValueIds& ids) {
    for (const ValueId id : ids) {
      if (id != kNoValue) needed[id] = true;
    }
  };
  mark(roots);
  for (const Node*& node : std::views::reverse(nodes)) {
    if (std::ranges::any_of(node->outputs, [&](ValueId id) { return needed[id]; })) {
      mark(inputs_of(*node));
    } else {
      node = nullptr;
    }
  }
  std::erase(nodes, nullptr);
  return needed;
}

std::vector<const Node*> nodes_from(const Graph& graph, size_t first) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes() | std::views::drop(first)) nodes.push_back(&node);
  return nodes;
}

const ValueIds& all_inputs(const Node& node) { return node.inputs; }

void require_loss(std::string_view name, const ValueType& type) {
  if (type.dtype != DType::float32) {
    fail(Code::dtype, "the loss ", quote(name), " must be float32, but is ", type.dtype);
  }
  if (std::ranges::any_of(type.shape, [](int64_t extent) { return extent != 1; })) {
    fail(Code::shape, "the loss ", quote(name), " must be one number, but has shape ", type.shape);
  }
}

ValueId find_differentiable(const Graph& graph, const std::string& name, bool statistics) {
  const ValueId input = graph.inputs().find(name);
  if (input == kNoValue) {
    const ValueId parameter = require_named(graph.parameters(), name, "parameter");
    if (graph.value(parameter).statistic && !statistics) {
      fail(Code::value, quote(name), " is a running statistic, so it has no gradient");
    }
    return parameter;
  }
  if (const DType dtype = graph.types()[input].dtype; dtype != DType::float32) {
    fail(Code::dtype, "the input ", quote(name), " is ", dtype, ", so it has no gradient");
  }
  return input;
}

// Returns, by ValueId of the model's graph, the value that stands for each.
ValueIds lower(const std::vector<const Node*>& nodes, Emitter& emitter) {
  ValueIds lowered(emitter.graph().value_count());
  std::iota(lowered.begin(), lowered.end(), 0);
  for (const Node* node : nodes) {
    ValueIds inputs = node->inputs;
    for (ValueId& id : inputs) id = id != kNoValue ? lowered[id] : id;
    emitter.set_layer(node->name);
    const ValueIds outputs = emitter.emit(*node, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) lowered[node->outputs[i]] = outputs[i];
  }
  return lowered;
}

}  // namespace

std::unique_ptr<const Program> compile(const Graph& graph, const Request& request,
                                       const Device& device) {
  ValueIds outputs;
  for (const std::string& name : request.outputs) {
    outputs.push_back(require_named(graph.outputs(), name, "output"));
  }
  const ValueId loss =
      request.loss ? require_named(graph.outputs(), *request.loss, "output") : kNoValue;
  if (request.loss) require_loss(*request.loss, graph.types()[loss]);
  ValueIds wrt;
  for (const std::string& name : request.wrt) {
    wrt.push_back(find_differentiable(graph, name, request.statistics));
  }

  auto program = std::make_unique<Program>(Program{.graph = graph, .backend = &backend_of(device)});
  ValueIds roots = outputs;
  roots.push_back(loss);
  roots.insert(roots.end(), wrt.begin(), wrt.end());
  program->typed_nodes = nodes_from(program->graph, 0);
  const std::vector<bool> needed =
      prune(program->typed_nodes, roots, graph.value_count(), all_inputs);
  for (const NamedValue& input : graph.inputs()) {
    if (needed[input.id]) program->inputs.push_back(input);
  }

  Emitter emitter(program->graph, *program->backend, request.training, request.loss.has_value());
  const size_t first_primitive = graph.nodes().size();
  const ValueIds lowered = lower(program->typed_nodes, emitter);
  ValueIds& results = program->results;
  for (const ValueId output : outputs) results.push_back(lowered[output]);
  if (request.loss) {
    program->first_gradient = program->graph.value_count();
    ValueIds gradients = differentiate(emitter, first_primitive, lowered[loss], wrt);
    for (size_t index = 0; index < wrt.size(); ++index) {
      if (graph.value(wrt[index]).statistic) gradients[index] = emitter.step_of(wrt[index]);
      const bool zero = gradients[index] == kNoValue && request.zero_gradients;
      results.push_back(zero ? zeros_like({emitter, wrt[index]}).id() : gradients[index]);
    }
  }
  for (size_t index = 0; request.weights && index < outputs.size(); ++index) {
    results.push_back(emitter.weight_of(results[index]));
  }

  // The loss is computed even when only its gradient is wanted, so that its inputs are checked.
  roots = results;
  if (request.loss) roots.push_back(lowered[loss]);
  const ValueId value_count = program->graph.value_count();
  std::vector<const Node*> primitives = nodes_from(program->graph, first_primitive);
  prune(primitives, roots, value_count, all_inputs);
  program->typed_nodes.insert(program->typed_nodes.end(), primitives.begin(), primitives.end());
  prune(primitives, roots, value_count, read_inputs);
  for (const Node* primitive : primitives) {
    program->steps.emplace_back(*primitive).absorbed =
        emitter.replaced_layers(primitive->outputs[0]);
  }
  fuse(program->graph, program->steps, roots);
  if (device.is_host()) {
    read_bytes_in_place(program->graph, program->steps, roots);
    transpose_in_convolutions(program->graph, program->steps, roots);
  }
  program->postponable.resize(value_count);
  if (request.postpone_products) {
    const std::vector<int> readers = count_readers(program->graph, program->steps, roots);
    for (const ValueId id : std::span(results).subspan(outputs.size(), wrt.size())) {
      if (id != kNoValue && readers[id] == 1) program->postponable[id] = true;
    }
  }
  program->needs_shapes = emitter.needs_shapes();
  return program;
}

}  // namespace hr
