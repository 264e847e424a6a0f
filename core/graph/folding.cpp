#include "graph/folding.hpp"

#include <algorithm>

#include "graph/evaluate.hpp"
#include "graph/rewrite.hpp"
#include "graph/symbols.hpp"

namespace hr {
namespace {

bool is_only_measured(const Node& node, size_t input) {
  const InputSpec& spec = node.op->input(input);
  return spec.kind == InputSpec::Kind::shape_only && !spec.is_size();
}

// Internal ops on images, which have three axes or more, are for one back end's layout.
bool can_fold(const Node& node, const ValueTypes& types) {
  const bool any_layout = node.op->formula || !node.op->internal;
  const auto fits = [&](ValueId id) { return any_layout || types[id].shape.rank() < 3; };
  return !node.op->has(Trait::random) &&
         std::ranges::all_of(node.inputs, [&](ValueId id) { return id == kNoValue || fits(id); });
}

}  // namespace

Folder::Folder(const Emitter& emitter)
    : Folder(emitter.graph(), emitter.graph().types(),
             [&](ValueId id) { return emitter.producer(id); }) {}

const Folder::Folded& Folder::fold(ValueId id) {
  for (ValueIds pending{id}; !pending.empty();) {
    folded_.contains(pending.back()) ? pending.pop_back() : visit(pending.back(), pending);
  }
  return folded_.at(id);
}

// Folds the value, or else adds one that it needs to `pending`.
void Folder::visit(ValueId id, ValueIds& pending) {
  const ValueType& type = types_[id];
  const Node* const node = producer_(id);
  if (graph_.value(id).origin == Value::Origin::constant) {
    folded_[id].value = graph_.value(id).data;
    return;
  }
  if (type.symbols) {
    const bool known = std::ranges::all_of(*type.symbols, &Symbol::known);
    folded_[id] = known ? Folded{.value = tensor_of(type)} : Folded{Needs::shapes};
    return;
  }
  Needs needs = node != nullptr && can_fold(*node, types_) ? Needs::nothing : Needs::data;
  std::vector<Tensor> operands;
  for (size_t input = 0; needs != Needs::data && input < node->inputs.size(); ++input) {
    const ValueId from = node->inputs[input];
    if (from != kNoValue && !is_only_measured(*node, input) && !folded_.contains(from)) {
      return pending.push_back(from);
    }
    const Folded entry = operand(*node, input);
    needs = std::max(needs, entry.needs);
    operands.push_back(entry.value);
  }
  Folded& entry = folded_[id] = {needs};
  if (needs == Needs::nothing) entry.value = evaluate(*node, operands)[id - node->outputs[0]];
}

Folder::Folded Folder::operand(const Node& node, size_t input) const {
  const ValueId id = node.inputs[input];
  if (id == kNoValue) return {};
  if (!is_only_measured(node, input)) return folded_.at(id);
  const ValueType& type = types_[id];
  if (!type.shape.known()) return {Needs::shapes};
  // Only a value that can have symbols is ever looked into.
  const Tensor zeros = Tensor::zeros(DType::int64, {kMostSymbols});
  return {.value = Tensor(zeros.storage(), 0, type.dtype, type.shape)};
}

}  // namespace hr
