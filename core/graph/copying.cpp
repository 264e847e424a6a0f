#include "graph/copying.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/error.hpp"

namespace hr {
namespace {

// The places at which a graph can be cut.
class Places {
 public:
  explicit Places(const Graph& graph) : graph_(graph) {
    for (const auto& [name, id] : graph.outputs()) ends_.emplace(name, id);
    for (const Node& node : graph.nodes()) ends_.emplace(node.name, node.outputs[0]);
    for (const Node& node : graph.nodes()) {
      for (size_t index = 0; index < node.outputs.size(); ++index) {
        ends_.emplace(concat(node.name, "[", index, "]"), node.outputs[index]);
      }
    }
    for (const auto& [name, id] : graph.inputs()) {
      inputs_.emplace(name, id);
      ends_.emplace(name, id);
    }
  }

  // An input and an output may have one name, as carried state does.
  ValueId start(std::string_view name) const {
    const auto found = inputs_.find(name);
    return found != inputs_.end() ? found->second : end(name);
  }

  ValueId end(std::string_view name) const {
    if (const auto found = ends_.find(name); found != ends_.end()) return found->second;
    fail(Code::name, "the model has no input, output or layer ", quote(name),
         "; its inputs are: ", list_names(graph_.inputs()),
         "; its outputs: ", list_names(graph_.outputs()),
         "; its layers: ", list_names(graph_.nodes()));
  }

 private:
  const Graph& graph_;
  std::map<std::string, ValueId, std::less<>> inputs_;
  std::map<std::string, ValueId, std::less<>> ends_;
};

ValueId copy_parameter(Graph& graph, const std::string& name, const Value& parameter) {
  const ValueId copy = parameter.quantized ? graph.adopt_parameter(name, parameter.quantized)
                                           : graph.adopt_parameter(name, parameter.data);
  if (parameter.frozen) graph.freeze(copy);
  return copy;
}

// A frozen parameter that nothing reads is state that the model only carries, such as an unused
// part of a PyTorch module. Without it, the weights could not go back to that module whole.
void copy_carried_parameters(Graph& graph, const Graph& source, const std::string& prefix) {
  std::set<ValueId> read;
  for (const Node& node : source.nodes()) read.insert(node.inputs.begin(), node.inputs.end());
  for (const auto& [name, id] : source.parameters()) {
    if (!source.value(id).frozen || read.contains(id)) continue;
    const std::string full = graph.scoped(prefix + name);
    if (graph.find_parameter(full) == kNoValue) copy_parameter(graph, full, source.value(id));
  }
}

// The part of a graph that some of its values need, when others are given.
class Part {
 public:
  // `given` is indexed by the source's ids, and holds the target's, or kNoValue.
  Part(const Graph& source, ValueIds roots, ValueIds given)
      : source_(source),
        roots_(std::move(roots)),
        given_(std::move(given)),
        needed_(given_.size()) {
    mark(roots_);
    for (const Node& node : std::views::reverse(source.nodes())) {
      if (needs(node)) mark(node.inputs);
    }
  }

  NamedValues missing_inputs() const {
    NamedValues missing;
    for (const NamedValue& input : source_.inputs()) {
      if (needed_[input.id]) missing.push_back(input);
    }
    return missing;
  }

  // Returns the copies of the roots.
  ValueIds copy_into(Graph& graph, const std::string& prefix, bool reuse) const {
    ValueIds copies = given_;
    const auto copies_of = [&](ValueIds ids) {
      for (ValueId& id : ids) id = id != kNoValue ? copies[id] : id;
      return ids;
    };
    const auto copy_node = [&](const Node& node) {
      if (!needs(node)) return;
      const auto [inputs, parameters] = split_inputs(node);
      // Names such as "add_0" occur in most graphs, so one that is taken gets a suffix.
      const OpCall call{node.op->name,
                        prefix + node.name,
                        copies_of(inputs),
                        node.attributes,
                        true,
                        node.scope.empty() ? "" : graph.scoped(prefix + node.scope)};
      const ValueIds outputs = graph.apply_with_parameters(call, copies_of(parameters));
      for (size_t index = 0; index < outputs.size(); ++index) {
        if (needed_[node.outputs[index]]) copies[node.outputs[index]] = outputs[index];
      }
    };
    const auto copy_leaf = [&](ValueId id) {
      if (needed_[id]) copies[id] = add_leaf(graph, id, prefix, reuse);
    };
    walk(source_, copy_leaf, copy_node);
    return copies_of(roots_);
  }

 private:
  void mark(const ValueIds& ids) {
    for (const ValueId id : ids) {
      if (id != kNoValue && given_[id] == kNoValue) needed_[id] = true;
    }
  }

  bool needs(const Node& node) const {
    return std::ranges::any_of(node.outputs, [&](ValueId id) { return needed_[id]; });
  }

  ValueId add_leaf(Graph& graph, ValueId id, const std::string& prefix, bool reuse) const {
    const Value& value = source_.value(id);
    const ValueType& type = source_.types()[id];
    if (value.origin == Value::Origin::constant) return graph.adopt_constant(value.data);
    if (value.origin == Value::Origin::input) return graph.add_input(value.name, type);
    const std::string name = graph.scoped(prefix + value.name);
    const ValueId existing = graph.find_parameter(name);
    if (existing == kNoValue) return copy_parameter(graph, name, value);
    if (!reuse) {
      fail(Code::name, "the graph already has a parameter ", quote(name),
           "; give a prefix, or ask for reuse to share it");
    }
    if (graph.types()[existing].shape != type.shape) {
      fail(Code::shape, "needs ", quote(name), " to have shape ", type.shape,
           ", but the one to reuse has shape ", graph.types()[existing].shape);
    }
    return existing;
  }

  const Graph& source_;
  ValueIds roots_;
  ValueIds given_;
  std::vector<bool> needed_;  // And not given.
};

// Extents may differ, as for larger images, wherever the layers accept them.
void require_stand_in(std::string_view name, const ValueType& original, const ValueType& given) {
  if (given.dtype != original.dtype) {
    fail(Code::dtype, quote(name), " is ", original.dtype, " in the model, but is given as ",
         given.dtype, "; cast it first");
  }
  if (given.shape.rank() != original.shape.rank()) {
    fail(Code::shape, quote(name), " has shape ", original.shape,
         " in the model, but is given with shape ", given.shape);
  }
}

}  // namespace

ValueIds include(Graph& graph, const Graph& source, const Inclusion& inclusion) {
  const Places places(source);
  ValueIds given(source.value_count(), kNoValue);
  for (const auto& [name, id] : inclusion.inputs) {
    source.require_not_defaulted(name);
    const ValueId start = places.start(name);
    if (given[start] != kNoValue) fail(Code::name, "the value ", quote(name), " is given twice");
    require_stand_in(name, source.types()[start], graph.types()[id]);
    given[start] = id;
  }
  ValueIds roots;
  for (const std::string& name : inclusion.outputs) roots.push_back(places.end(name));
  const Part part(source, std::move(roots), std::move(given));
  if (const NamedValues missing = part.missing_inputs(); !missing.empty()) {
    fail(Code::name, "the outputs to include need the model's inputs ", list_names(missing),
         ", which were not given");
  }
  // A layer may refuse its new inputs half way, and the graph must then be as it was.
  ValueIds copies;
  graph.add_atomically([&] {
    copies = part.copy_into(graph, inclusion.prefix, inclusion.reuse);
    copy_carried_parameters(graph, source, inclusion.prefix);
  });
  return copies;
}

Graph extract(const Graph& source, std::span<const std::string> outputs) {
  ValueIds roots;
  for (const std::string& name : outputs) {
    roots.push_back(require_named(source.outputs(), name, "output"));
  }
  Graph graph;
  const Part part(source, std::move(roots), ValueIds(source.value_count(), kNoValue));
  const ValueIds copies = part.copy_into(graph, "", false);
  for (size_t index = 0; index < copies.size(); ++index) {
    graph.add_output(outputs[index], copies[index]);
  }
  for (const std::string& name : source.defaulted_inputs()) graph.add_defaulted_input(name);
  return graph;
}

void walk(const Graph& graph, FunctionRef<void(ValueId)> visit_leaf,
          FunctionRef<void(const Node&)> visit_node) {
  auto node = graph.nodes().begin();
  for (ValueId id = 0; id < graph.value_count();) {
    if (graph.value(id).origin != Value::Origin::node) {
      visit_leaf(id++);
    } else {
      visit_node(*node);
      id = (node++)->outputs.back() + 1;
    }
  }
}

SplitInputs split_inputs(const Node& node) {
  const auto first_parameter =
      node.op->parameters ? node.inputs.begin() + std::ssize(node.op->inputs) : node.inputs.end();
  return {{node.inputs.begin(), first_parameter}, {first_parameter, node.inputs.end()}};
}

}  // namespace hr
