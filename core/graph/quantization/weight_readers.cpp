#include "graph/quantization/weight_readers.hpp"

#include <algorithm>
#include <ranges>

#include "graph/ops/families.hpp"
#include "kernels/devices.hpp"

namespace hr {

bool WeightViews::follow(const Node& node) {
  const bool permutes = node.op->has(Trait::permutes_axes);
  std::optional<View> view =
      permutes || node.op->has(Trait::reshapes) ? find(node.inputs[0]) : std::nullopt;
  if (!view) return follow_bands(node);
  const Operands op(node, graph_.types());
  if (permutes) {
    if (!is_matrix(op.shape(0), *view)) return false;
    const Integers axes = ops::permutation(op);
    const auto place_of = [&](int axis) { return std::ranges::find(axes, axis); };
    if (place_of(op.rank(0) - 1) < place_of(op.rank(0) - 2)) view->transposed = !view->transposed;
  }
  if (!is_matrix(op.output_shape(), *view)) return false;
  views_.emplace(node.outputs[0], *view);
  return true;
}

// PyTorch's attention keeps its three projections in one matrix, and splits that.
bool WeightViews::follow_bands(const Node& node) {
  static const Op* const split = &find_op("split");
  std::optional<View> view = node.op == split ? find(node.inputs[0]) : std::nullopt;
  const Operands op(node, graph_.types());
  if (!view || view->transposed || op.rank(0) != 2 || op.axis("axis", 2) != 0) return false;
  for (const ValueId id : node.outputs) {
    view->rows = graph_.types()[id].shape[0];
    views_.emplace(id, *view);
    view->first_row += view->rows;
  }
  return true;
}

std::optional<WeightViews::View> WeightViews::find(ValueId id) const {
  if (const auto found = views_.find(id); found != views_.end()) return found->second;
  if (id == kNoValue || graph_.value(id).origin != Value::Origin::parameter) return std::nullopt;
  const Shape& shape = graph_.types()[id].shape;
  return shape.rank() >= 2 && shape.count() > 0 ? std::optional(View{id, shape[0]}) : std::nullopt;
}

std::optional<WeightUse> WeightViews::use_by(const Node& step, int input) const {
  const std::optional<View> view = find(step.inputs[input]);
  if (!view || !step.op->weight_use) return std::nullopt;
  const Operands op(step, graph_.types());
  std::optional<WeightUse> use = step.op->weight_use(op, input);
  if (!use || !step.op->has(Trait::multiplies_matrices)) {
    return view->parameter == step.inputs[input] ? use : std::nullopt;
  }
  if (!use->layout || !is_matrix(op.shape(input), *view)) return std::nullopt;
  use->layout->transposed = use->layout->transposed != view->transposed;
  // A band of rows must be channels that start a panel.
  const bool whole = view->rows == graph_.types()[view->parameter].shape[0];
  const bool fits = whole || (!use->layout->transposed && view->first_row % kPanelChannels == 0);
  return fits ? use : std::nullopt;
}

// Any axes before the last two are then of extent 1.
bool WeightViews::is_matrix(const Shape& shape, View view) const {
  const Shape& whole = graph_.types()[view.parameter].shape;
  const Shape sides{view.rows, whole.count() / whole[0]};
  return shape.rank() >= 2 && shape[shape.rank() - 2] == sides[view.transposed ? 1 : 0] &&
         shape.back() == sides[view.transposed ? 0 : 1];
}

std::optional<WeightUse> WeightReaders::common_use(Encoding encoding) const {
  const auto with_layout =
      std::ranges::find_if(uses, [](auto& use) { return use.layout.has_value(); });
  const WeightUse& common = with_layout != uses.end() ? *with_layout : uses.front();
  const auto is_served = [&](const WeightUse& use) { return use.takes(encoding, common.layout); };
  if (needs_floats || !std::ranges::all_of(uses, is_served)) return std::nullopt;
  return common;
}

ReadersByWeight find_weight_readers(const Graph& graph) {
  Graph lowered = graph;
  Emitter emitter(lowered, backend_of(host_device()), false, false);
  WeightViews views(lowered);
  ReadersByWeight readers;
  const auto note_reads = [&](const Node& step, const Node& layer) {
    if (views.follow(step)) return;
    for (int input = 0; input < std::ssize(step.inputs); ++input) {
      const auto view = views.find(step.inputs[input]);
      if (!view || !reads_elements(step, input)) continue;
      WeightReaders& own = readers[view->parameter];
      if (own.layers.empty() || own.layers.back() != &layer) own.layers.push_back(&layer);
      if (const std::optional<WeightUse> use = views.use_by(step, input)) {
        own.uses.push_back(*use);
      } else {
        own.needs_floats = true;
      }
    }
  };
  for (const Node& layer : graph.nodes()) {
    const auto is_weight = [&](ValueId id) { return views.find(id).has_value(); };
    if (std::ranges::none_of(layer.inputs, is_weight)) continue;
    if (!layer.op->lower) {
      note_reads(layer, layer);
      continue;
    }
    const size_t first = lowered.nodes().size();
    const ValueIds results = emitter.emit(layer, layer.inputs);
    for (const Node& step : lowered.nodes() | std::views::drop(first)) note_reads(step, layer);
    for (size_t index = 0; index < results.size(); ++index)
      views.alias(layer.outputs[index], results[index]);
  }
  for (const NamedValue& output : graph.outputs()) {
    if (const auto view = views.find(output.id)) readers[view->parameter].needs_floats = true;
  }
  std::erase_if(readers, [](const auto& entry) { return entry.second.uses.empty(); });
  return readers;
}

}  // namespace hr
