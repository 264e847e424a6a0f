#include "runtime/compiler/repeats.hpp"

#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

namespace hr {
namespace {

// By ValueId: the first small constant with the same type and bits, or else the value itself.
ValueIds first_equal_constants(const Graph& graph) {
  constexpr int64_t kMostBytes = 64;
  ValueIds first(graph.value_count());
  std::iota(first.begin(), first.end(), 0);
  std::map<std::tuple<DType, Integers, std::string>, ValueId> seen;
  for (ValueId& id : first) {
    const Tensor& data = graph.value(id).data;
    if (graph.value(id).origin != Value::Origin::constant || data.bytes() > kMostBytes) continue;
    const Shape& shape = graph.types()[id].shape;
    const auto* const bits = reinterpret_cast<const char*>(data.data());
    id = seen.try_emplace({data.dtype(), {shape.begin(), shape.end()}, {bits, bits + data.bytes()}},
                          id)
             .first->second;
  }
  return first;
}

// Floats are compared by their bits, which keeps NaN in order and -0 apart from 0.
std::vector<AttributeValue> settings_of(const Node& step) {
  std::vector<AttributeValue> settings;
  for (const auto& [name, value] : step.attributes.entries()) {
    const double* const number = std::get_if<double>(&value);
    settings.emplace_back(name);
    settings.push_back(number != nullptr ? AttributeValue(std::bit_cast<int64_t>(*number)) : value);
  }
  return settings;
}

}  // namespace

void drop_repeats(const Graph& graph, std::vector<Node>& steps, const ValueIds& results,
                  ValueId first_gradient) {
  const std::set<ValueId> kept(results.begin(), results.end());
  ValueIds same = first_equal_constants(graph);
  std::map<std::tuple<std::string_view, ValueIds, std::vector<AttributeValue>>, Node*> seen;
  for (Node& step : steps) {
    for (ValueId& id : step.inputs) id = id != kNoValue ? same[id] : id;
    const Op& op = *step.op;
    const ValueId result = step.outputs[0];
    const bool plain = op.formula || op.has(Trait::reshapes) || op.has(Trait::works_along_axis);
    if (!plain || step.outputs.size() > 1 || result >= first_gradient) continue;
    Node& first = *seen.try_emplace({op.name, step.inputs, settings_of(step)}, &step).first->second;
    if (&first == &step || kept.contains(result)) continue;
    same[result] = first.outputs[0];
    step.op = nullptr;
  }
  std::erase_if(steps, [](const Node& step) { return step.op == nullptr; });
}

}  // namespace hr
