#include "runtime/compiler/quantized_steps.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "graph/ops/quantization.hpp"
#include "graph/quantization/weight_readers.hpp"
#include "graph/schedule/schedule.hpp"

namespace hr {
namespace {

// Null unless the value is a parameter that has no float32 form.
const QuantizedTensor* codes_of(const Graph& graph, ValueId id) {
  const QuantizedTensor* const weights = id != kNoValue ? graph.value(id).quantized.get() : nullptr;
  return weights != nullptr && weights->has_codes() ? weights : nullptr;
}

// Rounding twice changes nothing, so behind a view the first rounding may simply stay.
void take_over_rounding(Node& step, std::span<const Node* const> producers) {
  const Node* source = producers[step.inputs[0]];
  while (source != nullptr &&
         (source->op->has(Trait::reshapes) || source->op->has(Trait::permutes_axes))) {
    source = producers[source->inputs[0]];
  }
  if (source == nullptr || !ops::take_grid(step, *source)) return;
  if (source->outputs[0] != step.inputs[0]) return;
  step.inputs[0] = source->inputs[0];
  note_layers(step.absorbed, step.name, *source);
}

void attach_weights(const Graph& graph, std::vector<Node>& steps) {
  WeightViews views(graph);
  std::vector<const Node*> producers(graph.value_count());
  for (Node& step : steps) {
    producers[step.outputs[0]] = &step;
    if (views.follow(step)) continue;
    for (int input = 0; input < std::ssize(step.inputs); ++input) {
      const auto view = views.find(step.inputs[input]);
      if (!view) continue;
      const QuantizedTensor* const weights = codes_of(graph, view->parameter);
      const auto use = weights != nullptr ? views.use_by(step, input) : std::nullopt;
      if (!use || !use->takes(weights->encoding, weights->layout())) continue;
      step.quantized[input] = weights;
      if (view->rows < weights->rows())
        step.attributes.set("channels", Integers{view->first_row, view->rows});
      if (use->takes_grid && ops::suits_integers(*weights)) take_over_rounding(step, producers);
    }
  }
}

void drop_unread(const Graph& graph, std::vector<Node>& steps, const ValueIds& results) {
  std::vector<int> readers = count_readers(graph, steps, results);
  for (Node& step : std::views::reverse(steps)) {
    if (std::ranges::any_of(step.outputs, [&](ValueId id) { return readers[id] > 0; })) continue;
    for (const ValueId id : read_inputs(step)) --readers[id];
    step.op = nullptr;
  }
  std::erase_if(steps, [](const Node& step) { return step.op == nullptr; });
}

void widen_the_rest(Graph& graph, std::vector<Node>& steps, ValueIds& results) {
  std::vector<Node> all;
  std::map<ValueId, ValueId> copies;
  const auto widen = [&](ValueId& id, const std::string& layer) {
    const QuantizedTensor* const weights = codes_of(graph, id);
    if (weights == nullptr) return;
    if (!copies.contains(id)) {
      copies[id] = graph.append(find_op("widen"), layer, {id}, {}).front();
      all.emplace_back(graph.nodes().back()).quantized[0] = weights;
    }
    id = copies[id];
  };
  for (Node& step : steps) {
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (reads_elements(step, input)) widen(step.inputs[input], step.name);
    }
    all.push_back(std::move(step));
  }
  for (ValueId& id : results) widen(id, "widen");
  steps = std::move(all);
}

}  // namespace

void read_quantized_weights(Graph& graph, std::vector<Node>& steps, ValueIds& results) {
  attach_weights(graph, steps);
  drop_unread(graph, steps, results);
  widen_the_rest(graph, steps, results);
}

}  // namespace hr
