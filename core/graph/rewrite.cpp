#include "graph/rewrite.hpp"

#include <algorithm>

#include "graph/folding.hpp"
#include "graph/layouts.hpp"
#include "graph/patterns.hpp"

namespace hr {
namespace {

template <class Mapped>
Mapped find_or(const std::map<ValueId, Mapped>& map, ValueId id, const Mapped& absent) {
  const auto found = map.find(id);
  return found != map.end() ? found->second : absent;
}

// By ValueId: whether a change to one of `wrt` can change the value smoothly.
std::vector<bool> find_dependents(const Graph& graph, size_t first_node, const ValueIds& wrt) {
  std::vector<bool> depends(graph.value_count());
  for (const ValueId id : wrt) depends[id] = true;
  for (size_t index = first_node; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    const auto is_dependent = [&](ValueId id) { return id != kNoValue && depends[id]; };
    if (!node.op->gradient || std::ranges::none_of(node.inputs, is_dependent)) continue;
    for (const ValueId id : node.outputs) {
      const DType dtype = graph.types()[id].dtype;
      depends[id] = dtype == DType::float32 || dtype == DType::float64;
    }
  }
  return depends;
}

}  // namespace

bool Emitter::must_lower(const Operands& node) const {
  const Op& op = *node.node().op;
  if (!op.lower || !op.bind) return static_cast<bool>(op.lower);
  return !op.kernel->supports(backend_.kind, node.dtype(0)) || (differentiating_ && !op.gradient);
}

ValueIds Emitter::emit(const Node& node, const ValueIds& inputs) {
  Node complete = node;
  complete.inputs = inputs;
  complete.attributes = node.attributes.completed(node.op->attributes);
  // Sizes that have to wait for the shapes are folded when the program is bound.
  for (size_t input = 0; input < inputs.size(); ++input) {
    ValueId& id = complete.inputs[input];
    if (id == kNoValue || !node.op->input(input).is_size() || type(id).symbols) continue;
    if (const Tensor size = Folder(*this).fold(id).value; size.defined()) id = add_constant(size);
  }
  const Lowering lowering(complete, *this);
  ValueIds outputs;
  if (must_lower(lowering)) {
    lowering_.push_back(node.op);
    outputs = ids_of(node.op->lower(lowering));
    lowering_.pop_back();
  } else if (const std::optional<Term> kept = keep_layout(lowering)) {
    outputs.push_back(kept->id());
  } else if (const std::optional<Term> better = rewrite_pattern(lowering)) {
    outputs.push_back(better->id());
  } else {
    outputs = graph_.append(*node.op, layer_, complete.inputs, node.attributes);
    for (const ValueId id : outputs) producers_[id] = &graph_.nodes().back();
  }
  return outputs;
}

ValueIds Emitter::apply(std::string_view op, ValueIds inputs, const Attributes& attributes) {
  return emit({.op = &find_op(op), .attributes = attributes}, inputs);
}

ValueId Emitter::weight_of(ValueId mean) const { return find_or(weights_, mean, kNoValue); }

ValueId Emitter::step_of(ValueId statistic) const { return find_or(steps_, statistic, kNoValue); }

const Node* Emitter::producer(ValueId id) const {
  return find_or<const Node*>(producers_, id, nullptr);
}

void Emitter::note_replaced(ValueId id, std::span<const Node* const> nodes) {
  for (const Node* node : nodes) {
    std::vector<std::string> layers = replaced_layers(node->outputs[0]);
    layers.push_back(node->name);
    std::erase(layers, layer_);
    std::ranges::move(layers, std::back_inserter(replaced_layers_[id]));
  }
}

std::vector<std::string> Emitter::replaced_layers(ValueId id) const {
  return find_or(replaced_layers_, id, {});
}

void Backprop::give(int input, Term gradient) {
  if (!wants(input)) return;
  ValueId& total = gradients_[node().inputs[input]];
  total = total == kNoValue ? gradient.id() : (Term(emitter(), total) + gradient).id();
}

ValueIds differentiate(Emitter& emitter, size_t first_node, ValueId loss, const ValueIds& wrt) {
  const Graph& graph = emitter.graph();
  const size_t end_node = graph.nodes().size();
  const std::vector<bool> wanted = find_dependents(graph, first_node, wrt);
  ValueIds gradients(graph.value_count(), kNoValue);
  if (wanted[loss]) {
    const Term target(emitter, loss);
    gradients[loss] = emit("expand", {target.scalar(1), target}).id();
  }
  for (size_t index = end_node; index-- > first_node;) {
    const Node& node = graph.nodes()[index];
    const auto has_gradient = [&](ValueId id) { return gradients[id] != kNoValue; };
    if (std::ranges::none_of(node.outputs, has_gradient)) continue;
    emitter.set_layer(node.name);
    Backprop backprop(node, emitter, wanted, gradients);
    node.op->gradient(backprop);
  }
  ValueIds results;
  for (const ValueId id : wrt) results.push_back(gradients[id]);
  return results;
}

}  // namespace hr
