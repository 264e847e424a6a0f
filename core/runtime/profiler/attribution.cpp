#include "runtime/profiler/attribution.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>
#include <string_view>

#include "runtime/executor/call.hpp"

namespace hr {
namespace {

// An op is of the first kind that has a part of its name.
struct Kind {
  std::string_view name;
  std::array<std::string_view, 12> parts;
};

constexpr std::array kKinds = {
    Kind{"convolution", {"conv1d", "conv2d", "conv3d", "conv_transpose", "convolve"}},
    Kind{"fully connected", {"dense", "linear"}},
    Kind{"matrix product", {"matmul"}},
    Kind{"recurrent", {"lstm", "gru", "rnn", "recurrent"}},
    Kind{"attention", {"attention"}},
    Kind{"embedding", {"embedding"}},
    Kind{"pooling", {"pool"}},
    Kind{"resampling", {"resize", "grid_sample", "roi_align"}},
    Kind{"normalization", {"norm"}},
    Kind{"dropout", {"dropout"}},
    Kind{"loss", {"loss", "entropy", "accuracy"}},
    Kind{"activation", {"elu", "sigmoid", "tanh", "silu", "soft", "swish"}},
    Kind{"layout",
         {"shape", "flatten", "squeeze", "transpose", "concat", "slice", "split", "take", "pad",
          "cast", "shuffle"}},
    Kind{"reduction", {"sum", "mean", "max", "min", "prod"}},
};

std::string_view kind_of(const Op& op, bool has_parameters) {
  if (op.name == "matmul" && has_parameters) return "fully connected";
  const auto in_name = [&](std::string_view part) {
    return !part.empty() && op.name.find(part) != std::string_view::npos;
  };
  for (const auto& [name, parts] : kKinds) {
    if (op.elementwise && name != "activation") continue;
    if (std::ranges::any_of(parts, in_name)) return name;
  }
  return op.elementwise ? "elementwise" : "other";
}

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

// `members` are the layer's own node and those that it is the host of, in the graph's order.
void describe(const Graph& graph, const ValueTypes& types, std::span<const Node* const> members,
              LayerProfile& layer) {
  ValueIds inputs;
  for (const Node* node : members) {
    inputs.insert(inputs.end(), node->inputs.begin(), node->inputs.end());
  }
  layer.parameters = count_parameters(graph, std::move(inputs));
  layer.shape = types[members.back()->outputs.front()].shape;
  const Op& op = *(*std::ranges::find(members, layer.name, &Node::name))->op;
  layer.op = op.name;
  layer.kind = kind_of(op, layer.parameters > 0);
  if (layer.kind == "recurrent" && layer.algorithm.empty()) layer.algorithm = "unfused";
}

std::vector<KindProfile> total_by_kind(const std::vector<LayerProfile>& layers) {
  std::vector<KindProfile> kinds;
  for (const LayerProfile& layer : layers) {
    const auto found = std::ranges::find(kinds, layer.kind, &KindProfile::kind);
    KindProfile& kind = found != kinds.end() ? *found : kinds.emplace_back();
    kind.kind = layer.kind;
    kind += layer;
    ++kind.layer_count;
  }
  std::ranges::sort(kinds, std::greater(), &Cost::seconds);
  return kinds;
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

  std::map<std::string, LayerProfile> rows;
  std::map<std::string, const Plan*> last_plans;  // By row.
  for (size_t index = 0; const auto& [bound, inputs] : measurement.runs) {
    for (const Plan::Step& step : bound->plan.steps) {
      const std::string name = row_of(step.node->name);
      rows[name].name = name;
      last_plans[name] = &bound->plan;
      add_step(measurement, index++, step, is_backward(*bound->linked->program, *step.node),
               rows[name]);
    }
  }

  std::map<std::string, std::vector<const Node*>> members;
  ValueIds inputs;
  for (const Node& node : measurement.graph.nodes()) {
    if (!rows.contains(row_of(node.name))) continue;
    members[row_of(node.name)].push_back(&node);
    inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());
  }
  for (const Node& node : measurement.graph.nodes()) {
    const auto row = rows.extract(node.name);
    if (row.empty()) continue;
    describe(measurement.graph, types.at(last_plans.at(node.name)), members.at(node.name),
             row.mapped());
    profile.sum += profile.layers.emplace_back(std::move(row.mapped()));
  }
  profile.sum.parameters = count_parameters(measurement.graph, std::move(inputs));
  profile.kinds = total_by_kind(profile.layers);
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
