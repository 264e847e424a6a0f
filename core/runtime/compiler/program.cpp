#include "runtime/compiler/program.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "graph/quantization/quantize.hpp"
#include "graph/rewrite.hpp"
#include "graph/schedule/schedule.hpp"
#include "runtime/compiler/convolution_fusion.hpp"
#include "runtime/compiler/fusion.hpp"
#include "runtime/compiler/quantized_steps.hpp"
#include "runtime/compiler/repeats.hpp"
#include "runtime/compiler/result_names.hpp"
#include "runtime/compiler/stages.hpp"

namespace hr {
namespace {

// Drops the nodes that `roots` do not depend on through `inputs_of`, and marks the values they do.
// What is `given` depends on nothing.
template <class InputsOf>
std::vector<bool> prune(std::vector<const Node*>& nodes, const ValueIds& roots, ValueId value_count,
                        InputsOf inputs_of, std::span<const Request::Given> given = {}) {
  std::vector<bool> needed(value_count);
  std::vector<bool> is_given(value_count);
  for (const Request::Given& value : given) is_given[value.id] = true;
  const auto mark = [&](const ValueIds& ids) {
    for (const ValueId id : ids) {
      if (id != kNoValue) needed[id] = true;
    }
  };
  mark(roots);
  for (const Node*& node : std::views::reverse(nodes)) {
    if (std::ranges::any_of(node->outputs,
                            [&](ValueId id) { return needed[id] && !is_given[id]; })) {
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

void require_differentiable(const Graph& graph, ValueId id, std::string_view name,
                            bool statistics) {
  const Value& value = graph.value(id);
  if (value.statistic && !statistics) {
    fail(Code::value, quote(name), " is a running statistic, so it has no gradient");
  }
  if (const DType dtype = graph.types()[id].dtype; dtype != DType::float32) {
    fail(Code::dtype, value.origin == Value::Origin::input ? "the input " : "the result ",
         quote(name), " is ", dtype, ", so it has no gradient");
  }
}

// By ValueId: whether it lies on a path of floats from one of `wrt` to the loss, through any
// branch.
std::vector<bool> find_differentiated(const Graph& graph, ValueId loss, const ValueIds& wrt) {
  std::vector<bool> on_path(graph.value_count());
  if (loss == kNoValue) return on_path;
  const auto spread = [&](std::vector<bool>& marks, const ValueIds& from, const ValueIds& to) {
    if (std::ranges::none_of(from, [&](ValueId id) { return id != kNoValue && marks[id]; })) return;
    for (const ValueId id : to) {
      if (id == kNoValue) continue;
      const DType dtype = graph.types()[id].dtype;
      if (dtype == DType::float32 || dtype == DType::float64) marks[id] = true;
    }
  };
  // A loop that takes no step gives its states' first values.
  std::map<ValueId, const Node*> begins;
  for (const Node& node : graph.nodes()) {
    if (node.op->has(Trait::begins_loop)) begins[node.outputs[0]] = &node;
  }
  const auto sources = [&](const Node& node) {
    const Op& op = *node.op;
    ValueIds ids = op.gradient || op.lower || !(op.bind || op.formula) ? node.inputs : ValueIds();
    if (op.has(Trait::ends_loop) && begins.contains(ids[kLoopStep])) {
      std::ranges::copy(begins.at(ids[kLoopStep])->inputs, std::back_inserter(ids));
    }
    return ids;
  };
  std::vector<bool> reaches_loss = on_path;
  reaches_loss[loss] = true;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    spread(reaches_loss, node.outputs, sources(node));
  }
  for (const ValueId id : wrt) on_path[id] = reaches_loss[id];
  for (const Node& node : graph.nodes()) spread(on_path, sources(node), node.outputs);
  for (ValueId id = 0; id < graph.value_count(); ++id)
    on_path[id] = on_path[id] && reaches_loss[id];
  return on_path;
}

// Lists the program's inputs, and gives symbols to just those whose elements will be known.
// Returns whether all their types are complete.
bool find_inputs(Program& program, const Request& request, const std::vector<bool>& needed) {
  Graph& graph = program.graph;
  for (const NamedValue& input : graph.inputs()) {
    if (needed[input.id]) program.inputs.push_back(input);
  }
  if (!request.given.empty()) {
    ValueTypes types = graph.types();
    for (const auto& [id, known] : request.given) {
      std::optional<Symbols>& symbols = types[id].symbols;
      if (!known) symbols.reset();
      if (known && !symbols) symbols.emplace(types[id].shape.count());
      const Value& value = graph.value(id);
      if (needed[id] && value.origin == Value::Origin::node)
        program.inputs.push_back({value.name, id});
    }
    graph.specialize(std::move(types));
  }
  return std::ranges::all_of(program.inputs, [&](const NamedValue& input) {
    const ValueType& type = graph.types()[input.id];
    return type.shape.known() &&
           (!type.symbols || std::ranges::all_of(*type.symbols, &Symbol::known));
  });
}

// What a request asks for, as the model's values.
struct Wanted {
  Wanted(const Graph& graph, const Request& request) {
    ResultNames names(graph);
    for (const std::string& name : request.outputs) outputs.push_back(names.result(name));
    outputs.insert(outputs.end(), request.values.begin(), request.values.end());
    if (request.loss) {
      loss = require_named(graph.outputs(), *request.loss, "output");
      require_loss(*request.loss, graph.types()[loss]);
    }
    for (const std::string& name : request.wrt) {
      require_differentiable(graph, wrt.emplace_back(names.variable(name)), name,
                             request.statistics);
    }
    roots = outputs;
    roots.push_back(loss);
    roots.insert(roots.end(), wrt.begin(), wrt.end());
    differentiated = find_differentiated(graph, loss, wrt);
    if (request.statistics) keep_statistics(graph);
  }

  // A layer moves its statistics in the last stage, so that one runs it even if all that it feeds
  // is a size or a condition.
  void keep_statistics(const Graph& graph) {
    std::set<ValueId> unmoved;
    for (const ValueId id : wrt) {
      if (graph.value(id).statistic && !differentiated[id]) unmoved.insert(id);
    }
    if (unmoved.empty()) return;
    std::vector<const Node*> nodes = nodes_from(graph, 0);
    prune(nodes, roots, graph.value_count(), all_inputs);
    for (const Statement& statement : nest(graph, nodes, roots)) {
      const Node& node = statement.node();
      for (const ValueId id : node.inputs) {
        if (!node.op->parameters || !unmoved.contains(id)) continue;
        differentiated[id] = differentiated[node.outputs[0]] = true;
        roots.push_back(node.outputs[0]);
      }
    }
  }

  ValueIds outputs;
  ValueId loss = kNoValue;
  ValueIds wrt;
  ValueIds roots;
  std::vector<bool> differentiated;
};

// Gives the last stage its results, and with them the backward pass.
void add_results(Program& program, const Request& request, const Wanted& wanted,
                 const StageLowering& lowering, Emitter& emitter, size_t first_primitive) {
  ValueIds& results = program.results;
  for (const ValueId output : wanted.outputs) results.push_back(lowering.lowered(output));
  ValueIds gradients;  // For `wrt`, and then for the edges.
  if (request.loss) {
    // Every call must then give the same gradients, whichever way it goes.
    const bool varies = lowering.met_control_flow() || !request.given.empty();
    program.first_gradient = program.graph.value_count();
    ValueIds variables = lowering.lowered(wanted.wrt);
    for (const auto& [edge, tap] : lowering.tapped_edges()) {
      program.edges.push_back(edge);
      variables.push_back(tap);
    }
    gradients = differentiate(emitter, first_primitive, lowering.lowered(wanted.loss), variables);
    ValueIds rows;
    for (size_t index = 0; const ValueId id : wanted.wrt) {
      ValueId gradient = program.graph.value(id).statistic ? emitter.step_of(id) : gradients[index];
      const bool given =
          gradient != kNoValue || request.zero_gradients || (varies && wanted.differentiated[id]);
      if (given && program.is_sparse[index]) {
        const SparseGradient sparse = emit_sparse_gradient(emitter, id, gradient);
        gradient = sparse.values;
        rows.push_back(sparse.rows);
      } else if (given && gradient == kNoValue) {
        gradient = zeros_like({emitter, variables[index]}).id();
      }
      results.push_back(gradient);
      program.has_gradient[index++] = given;
    }
    results.insert(results.end(), rows.begin(), rows.end());
  }
  for (size_t index = 0; request.weights && index < wanted.outputs.size(); ++index) {
    results.push_back(emitter.weight_of(results[index]));
  }
  results.insert(results.end(), gradients.end() - std::ssize(program.edges), gradients.end());
}

void fuse_steps(Program& program, const ValueIds& roots) {
  const auto fuse_all = [&](std::vector<Node>& steps, EqualShapes* assumed) {
    fuse(program.graph, steps, roots, assumed);
    if (!program.backend->device.is_host()) return;
    read_bytes_in_place(program.graph, steps, roots);
    transpose_in_convolutions(program.graph, steps, roots);
    join_convolution_blocks(program.graph, steps, roots, assumed);
  };
  absorb_channel_arithmetic(program.graph, program.steps, roots);
  program.optimistic_steps = program.steps;
  fuse_all(program.optimistic_steps, &program.assumed_equal);
  if (program.assumed_equal.empty()) {
    program.steps = std::exchange(program.optimistic_steps, {});
  } else {
    fuse_all(program.steps, nullptr);
  }
}

}  // namespace

const std::vector<Node>& Program::steps_for(const ValueTypes& types) const {
  const auto holds = [&](const std::pair<ValueId, ValueId>& pair) {
    return types[pair.first].shape == types[pair.second].shape;
  };
  return !assumed_equal.empty() && std::ranges::all_of(assumed_equal, holds) ? optimistic_steps
                                                                             : steps;
}

std::unique_ptr<const Program> compile(const Graph& graph, const Request& request, Backend& backend,
                                       const ValueTypes* types) {
  if (request.loss) refuse_quantized(graph, "be trained or differentiated");
  const Wanted wanted(graph, request);
  auto program = std::make_unique<Program>(Program{.graph = graph, .backend = &backend});
  if (types != nullptr) program->graph.specialize(*types);
  std::vector<const Node*> nodes = nodes_from(program->graph, 0);
  const bool shapes_known =
      find_inputs(*program, request,
                  prune(nodes, wanted.roots, graph.value_count(), all_inputs, request.given));

  Emitter emitter(program->graph, *program->backend, request.training, request.loss.has_value());
  const size_t first_primitive = graph.nodes().size();
  StageLowering lowering(emitter, request, graph.types(), wanted.differentiated, shapes_known);
  lowering.tap(wanted.wrt);
  lowering.lower(nodes, wanted.roots);
  program->typed_nodes = lowering.typed_nodes();
  program->cut = lowering.cut(nodes, wanted.roots, program->results);
  const std::vector<bool> sparse =
      find_sparse_tables(graph, wanted.differentiated, request.sparsity);
  for (const ValueId id : wanted.wrt) {
    program->has_gradient.push_back(wanted.differentiated[id]);
    program->is_sparse.push_back(sparse[id]);
  }
  if (!program->cut) add_results(*program, request, wanted, lowering, emitter, first_primitive);

  // The loss is computed even when only its gradient is wanted, so that its inputs are checked.
  ValueIds roots = program->results;
  if (!program->cut) roots.push_back(lowering.lowered(wanted.loss));
  const ValueId value_count = program->graph.value_count();
  std::vector<const Node*> primitives = nodes_from(program->graph, first_primitive);
  prune(primitives, roots, value_count, all_inputs);
  program->typed_nodes.insert(program->typed_nodes.end(), primitives.begin(), primitives.end());
  prune(primitives, roots, value_count, read_inputs);
  for (const Node* primitive : primitives) {
    program->steps.emplace_back(*primitive).absorbed =
        emitter.replaced_layers(primitive->outputs[0]);
  }
  drop_repeats(program->graph, program->steps, roots, program->first_gradient);
  const auto backward = std::ranges::find_if(
      program->steps, [&](const Node& step) { return step.outputs[0] >= program->first_gradient; });
  keep_frozen_weights(program->graph, {program->steps.begin(), backward}, wanted.wrt);
  if (graph.is_quantized()) {
    read_quantized_weights(program->graph, program->steps, program->results);
    roots = program->results;
  }
  fuse_steps(*program, roots);
  program->postponable.resize(program->graph.value_count());
  if (request.postpone_products && !program->cut) {
    const std::vector<int> readers = count_readers(program->graph, program->steps, roots);
    for (const ValueId id :
         std::span(program->results).subspan(wanted.outputs.size(), wanted.wrt.size())) {
      if (id != kNoValue && readers[id] == 1) program->postponable[id] = true;
    }
  }
  program->needs_shapes = emitter.needs_shapes();
  return program;
}

}  // namespace hr
