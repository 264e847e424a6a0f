#include "graph/folding.hpp"

#include <algorithm>

#include "graph/evaluate.hpp"
#include "graph/symbols.hpp"

namespace hr {
namespace {

// Larger values are left to the device.
constexpr int64_t kMostFoldedElements = 4096;

bool is_only_measured(const Node& node, size_t input) {
  const InputSpec& spec = node.op->input(input);
  return spec.kind == InputSpec::Kind::shape_only && !spec.is_size();
}

// Internal ops on images, which have three axes or more, are for one back end's layout.
bool can_fold(const Node& node, const ValueTypes& types) {
  const bool any_layout = node.op->formula || !node.op->internal;
  const auto fits = [&](ValueId id) { return any_layout || types[id].shape.rank() < 3; };
  const auto is_small = [&](ValueId id) {
    return !types[id].shape.known() || types[id].shape.count() <= kMostFoldedElements;
  };
  return !node.op->has(Trait::random) && std::ranges::all_of(node.outputs, is_small) &&
         std::ranges::all_of(node.inputs, [&](ValueId id) { return id == kNoValue || fits(id); });
}

}  // namespace

Folder::Needs Folder::settle(ValueId& id) {
  if (const std::optional<Symbols>& symbols = emitter_.type(id).symbols) {
    return std::ranges::all_of(*symbols, &Symbol::known) ? Needs::nothing : Needs::shapes;
  }
  for (ValueIds pending{id}; !pending.empty();) {
    entries_.contains(pending.back()) ? pending.pop_back() : visit(pending.back(), pending);
  }
  const Entry& entry = entries_.at(id);
  if (entry.needs == Needs::nothing) id = emitter_.add_constant(entry.value);
  return entry.needs;
}

// Gives the value its entry, or else adds one that it needs to `pending`.
void Folder::visit(ValueId id, ValueIds& pending) {
  const Graph& graph = emitter_.graph();
  const ValueType& type = graph.types()[id];
  const Node* const node = emitter_.producer(id);
  if (graph.value(id).origin == Value::Origin::constant) {
    entries_[id].value = graph.value(id).data;
    return;
  }
  if (type.symbols) {
    const bool known = std::ranges::all_of(*type.symbols, &Symbol::known);
    entries_[id] = known ? Entry{.value = tensor_of(type)} : Entry{Needs::shapes};
    return;
  }
  Needs needs = node != nullptr && can_fold(*node, graph.types()) ? Needs::nothing : Needs::data;
  std::vector<Tensor> operands;
  for (size_t input = 0; needs != Needs::data && input < node->inputs.size(); ++input) {
    const ValueId from = node->inputs[input];
    if (from != kNoValue && !is_only_measured(*node, input) && !entries_.contains(from)) {
      return pending.push_back(from);
    }
    const Entry entry = operand(*node, input);
    needs = std::max(needs, entry.needs);
    operands.push_back(entry.value);
  }
  Entry& entry = entries_[id] = {needs};
  if (needs == Needs::nothing) entry.value = evaluate(*node, operands)[id - node->outputs[0]];
}

Folder::Entry Folder::operand(const Node& node, size_t input) const {
  const ValueId id = node.inputs[input];
  if (id == kNoValue) return {};
  if (!is_only_measured(node, input)) return entries_.at(id);
  const ValueType& type = emitter_.type(id);
  if (!type.shape.known()) return {Needs::shapes};
  // Only a value that can have symbols is ever looked into.
  const Tensor zeros = Tensor::zeros(DType::int64, {kMostSymbols});
  return {.value = Tensor(zeros.storage(), 0, type.dtype, type.shape)};
}

}  // namespace hr
