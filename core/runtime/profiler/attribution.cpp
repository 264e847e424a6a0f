#include "runtime/profiler/attribution.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string_view>

#include "graph/ops/windows.hpp"
#include "runtime/executor/call.hpp"
#include "runtime/profiler/block_names.hpp"
#include "runtime/profiler/kinds.hpp"

namespace hr {
namespace {

int64_t bytes_of(const ValueType& type) { return byte_size(type.dtype, type.shape); }

// Makes "a" and "b" into "a+b", without repeats.
void note_algorithm(std::string& list, const std::string& algorithm) {
  if (algorithm.empty() ||
      concat('+', list, '+').find('+' + algorithm + '+') != std::string::npos) {
    return;
  }
  list += list.empty() ? algorithm : '+' + algorithm;
}

// For each layer that fusion has dissolved, the layer that does its work. One that keeps a forward
// step on the inputs stays itself; steps that only prepare weights, or go backward, follow it.
std::map<std::string, std::string> find_hosts(const Program& program, const Plan& plan) {
  std::vector<bool> varies(program.graph.value_count());
  for (const NamedValue& input : program.inputs) varies[input.id] = true;
  for (const Node& step : program.steps) {
    const bool any = std::ranges::any_of(read_inputs(step), [&](ValueId id) { return varies[id]; });
    for (const ValueId id : step.outputs) varies[id] = any;
  }
  std::map<std::string, std::string> hosts;
  std::set<std::string> standing;
  for (const Plan::Step& step : plan.steps) {
    const Node& node = *step.node;
    if (is_backward(program, node) || !varies[node.outputs.front()]) continue;
    standing.insert(node.name);
    for (const std::string& layer : step.absorbed) hosts.try_emplace(layer, node.name);
  }
  std::erase_if(hosts, [&](const auto& entry) { return standing.contains(entry.first); });
  return hosts;
}

void add_step(const Measurement& measurement, size_t index, const Plan::Step& step, bool backward,
              LayerProfile& layer) {
  const double seconds = measurement.seconds[index];
  (backward ? layer.backward_seconds : layer.forward_seconds) += seconds;
  note_algorithm(backward ? layer.backward_algorithm : layer.algorithm, step.work.algorithm);
  note_algorithm(layer.precision, step.work.precision);
  layer.operations += step.work.operations;
  layer.memory_bytes += step.output_bytes;
  if (const PhaseSeconds& phases = measurement.phases[index]; total(phases) > 0) {
    accumulate(layer.phases, phases, seconds / total(phases));
  }
  for (const std::string& other : step.absorbed) {
    if (backward || other == layer.name || std::ranges::count(layer.fused, other) > 0) continue;
    layer.fused.push_back(other);
  }
}

// The parameters behind a layer's inputs. An exporter may put a transpose between the two, which
// has no row of its own.
class WeightSources {
 public:
  WeightSources(const Graph& graph, FunctionRef<bool(const Node&)> has_row)
      : graph_(graph), parameters_(graph.value_count(), kNoValue) {
    for (const auto& [name, id] : graph.parameters()) parameters_[id] = id;
    for (const Node& node : graph.nodes()) {
      if (node.inputs.empty() || node.inputs[0] == kNoValue || has_row(node)) continue;
      const ValueId result = node.outputs[0];
      if (graph.types()[result].dtype == DType::float32) {
        parameters_[result] = parameters_[node.inputs[0]];
      }
    }
  }

  // Each parameter counts once.
  int64_t count(std::span<const Node* const> layers) const {
    ValueIds read;
    for (const Node* layer : layers) {
      for (const ValueId id : read_inputs(*layer)) read.push_back(parameters_[id]);
    }
    return count_parameters(graph_, std::move(read));
  }

 private:
  const Graph& graph_;
  ValueIds parameters_;  // By value: the one that it is, or is a view of.
};

// A layer, with those that it is the host of.
struct Row {
  LayerProfile profile;
  const ValueTypes* types = nullptr;  // Of the last plan that has a step for it.
  std::vector<const Node*> members;   // In the graph's order.
  std::vector<const Op*> primitives;  // Of its forward steps.
};

// Of several convolutions in one row, the first with the largest kernel says most.
void note_convolution(const Operands& convolution, LayerProfile& layer) {
  const Shape weight = convolution.shape(1);
  const Shape kernel = weight.axes(2, weight.rank());
  if (layer.groups > 0 && kernel.count() <= layer.kernel_size.count()) return;
  layer.kernel_size = kernel;
  layer.stride = ops::per_axis(convolution.attributes(), "stride", kernel.rank());
  layer.groups = convolution.attributes().integer("groups");
}

LayerProfile describe(const Node& own, const Row& row, const WeightSources& weights) {
  LayerProfile layer = row.profile;
  layer.op = own.op->name;
  layer.parameters = weights.count(row.members);
  const auto kind = [&](const Node* node) {
    return kind_of({*node, *row.types}, weights.count({&node, 1}) > 0);
  };
  if (kind(&own) == "convolution") note_convolution({own, *row.types}, layer);
  std::vector<std::string_view> kinds;
  for (const Node* member : row.members) {
    kinds.push_back(kind(member));
    // The means that a convolution takes on the side are not its result.
    if (member == &own || kinds.back() != "pooling") {
      layer.shape = (*row.types)[member->outputs.front()].shape;
    }
    if (kinds.back() == "convolution") note_convolution({*member, *row.types}, layer);
  }
  layer.kind = kind_of_row(kind(&own), kinds, row.primitives);
  layer.spelled_out = layer.kind != kind(&own);
  if (layer.kind == "recurrent" && layer.algorithm.empty()) layer.algorithm = "unfused";
  return layer;
}

// In the order in which they first occur.
std::vector<Subtotal> total_by(std::string LayerProfile::* key,
                               const std::vector<LayerProfile>& layers) {
  std::vector<Subtotal> totals;
  std::map<std::string_view, size_t> places;
  for (const LayerProfile& layer : layers) {
    const auto [place, is_new] = places.try_emplace(layer.*key, totals.size());
    if (is_new) totals.emplace_back().name = layer.*key;
    totals[place->second] += layer;
    ++totals[place->second].layer_count;
  }
  return totals;
}

// `layers` are the nodes of the profile's rows.
void add_subtotals(const Graph& graph, std::span<const Node* const> layers, Profile& profile) {
  profile.kinds = total_by(&LayerProfile::kind, profile.layers);
  std::ranges::sort(profile.kinds, std::greater(), &Cost::seconds);
  const std::vector<std::string> blocks = block_names(graph, layers);
  if (std::ranges::all_of(blocks, &std::string::empty)) return;
  for (size_t index = 0; index < blocks.size(); ++index)
    profile.layers[index].block = blocks[index];
  profile.blocks = total_by(&LayerProfile::block, profile.layers);
}

}  // namespace

void attribute(const Measurement& measurement, Profile& profile) {
  std::map<std::string, std::string> hosts;
  std::map<const Plan*, ValueTypes> types;  // Of each plan's values.
  for (const auto& [bound, inputs] : measurement.runs) {
    if (types.contains(&bound->plan)) continue;
    const Program& program = *bound->linked->program;
    types[&bound->plan] = infer_types(program, inputs);
    hosts.merge(find_hosts(program, bound->plan));
    int64_t bytes = bound->plan.arena_bytes;
    for (const Plan::Result& result : bound->plan.results) {
      if (result.value != kNoValue) bytes += bytes_of(result.type);
    }
    profile.memory_bytes = std::max(profile.memory_bytes, bytes);
  }
  const auto row_of = [&](const std::string& layer) {
    return hosts.contains(layer) ? hosts.at(layer) : layer;
  };

  std::map<std::string, Row> rows;
  for (size_t index = 0; const auto& [bound, inputs] : measurement.runs) {
    for (const Plan::Step& step : bound->plan.steps) {
      const bool backward = is_backward(*bound->linked->program, *step.node);
      const std::string name = row_of(step.node->name);
      Row& row = rows[name];
      row.profile.name = name;
      row.types = &types.at(&bound->plan);
      if (!backward) row.primitives.push_back(step.node->op);
      add_step(measurement, index++, step, backward, row.profile);
    }
  }

  const Graph& graph = measurement.graph;
  const auto has_row = [&](const Node& node) { return rows.contains(row_of(node.name)); };
  const WeightSources weights(graph, has_row);
  std::vector<const Node*> members;
  std::vector<const Node*> layers;
  for (const Node& node : graph.nodes()) {
    if (has_row(node)) rows.at(row_of(node.name)).members.push_back(members.emplace_back(&node));
  }
  for (const Node& node : graph.nodes()) {
    const auto row = rows.extract(node.name);
    if (row.empty()) continue;
    layers.push_back(&node);
    LayerProfile& layer = profile.layers.emplace_back(describe(node, row.mapped(), weights));
    layer.quantized = !layer.precision.empty();
    if (!layer.quantized) layer.precision = name_of(profile.precision);
    profile.sum += layer;
  }
  profile.sum.parameters = weights.count(members);
  add_subtotals(graph, layers, profile);
}

int64_t count_parameters(const Graph& graph, ValueIds values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  int64_t count = 0;
  for (const ValueId id : values) {
    if (id == kNoValue) continue;
    const Value& value = graph.value(id);
    if (value.origin == Value::Origin::parameter && !value.statistic) {
      count += graph.types()[id].shape.count();
    }
  }
  return count;
}

}  // namespace hr
