// For a terminal.
#include <cmath>
#include <map>

#include "runtime/profiler/attribution.hpp"
#include "runtime/profiler/reports.hpp"
#include "runtime/profiler/wording.hpp"

namespace hr {
namespace {

constexpr auto kRight = TextTable::Align::right;

// The forward part is solid, and the backward part shaded.
std::string bar(const Cost& cost, double longest) {
  constexpr double kCells = 16;
  const auto cells = [&](double seconds) { return std::lround(kCells * seconds / longest); };
  std::string text;
  for (int64_t cell = 0; cell < cells(cost.seconds()); ++cell) {
    text += cell < cells(cost.forward_seconds) ? "█" : "░";
  }
  return text;
}

std::string layer_table(const Profile& profile) {
  TextTable table({{"layer"},
                   {"op"},
                   {"output"},
                   {"kernel"},
                   {"stride", kRight},
                   {"groups", kRight},
                   {"algorithm"},
                   {"parameters", kRight},
                   {"memory", kRight},
                   {"GFLOP/s", kRight},
                   {"forward ms", kRight},
                   {"backward ms", kRight},
                   {"share", kRight},
                   {""},
                   {"fused with"}});
  const double longest = wording::longest_seconds(profile.layers);
  for (const LayerProfile& layer : profile.layers) {
    table.add_row(
        {layer.name, wording::op(layer), to_string(layer.shape), wording::kernel_size(layer),
         wording::stride(layer), wording::groups(layer), wording::algorithms(layer),
         wording::parameters(layer.parameters), as_bytes(layer.memory_bytes),
         wording::gflops(layer), wording::milliseconds(profile, layer.forward_seconds),
         wording::milliseconds(profile, layer.backward_seconds),
         wording::percent(profile.share(layer)), bar(layer, longest), wording::fused(layer)});
  }
  return table.text();
}

std::string subtotal_table(const Profile& profile, std::string_view heading,
                           const std::vector<Subtotal>& parts) {
  if (parts.empty()) return {};
  TextTable table({{heading},
                   {"layers", kRight},
                   {"parameters", kRight},
                   {"GFLOP/s", kRight},
                   {"forward ms", kRight},
                   {"backward ms", kRight},
                   {"share", kRight},
                   {""}});
  const double longest = wording::longest_seconds(parts);
  for (const Subtotal& part : parts) {
    table.add_row({wording::name_of(part), concat(part.layer_count),
                   wording::parameters(part.parameters), wording::gflops(part),
                   wording::milliseconds(profile, part.forward_seconds),
                   wording::milliseconds(profile, part.backward_seconds),
                   wording::percent(profile.share(part)), bar(part, longest)});
  }
  return table.text() + "\n";
}

// Empty if no layer uses Winograd's algorithm.
std::string phase_table(const Profile& profile) {
  PhaseSeconds sum;
  for (const LayerProfile& layer : profile.layers) accumulate(sum, layer.phases, 1);
  if (total(sum) == 0) return {};

  std::vector<TextTable::Column> columns = {{"Winograd, ms"}};
  for (const wording::Phase& phase : wording::kPhases) columns.push_back({phase.name, kRight});
  TextTable table(std::move(columns));
  const auto add_row = [&](const std::string& name, const PhaseSeconds& phases) {
    std::vector<std::string> cells = {name};
    for (const wording::Phase& phase : wording::kPhases) {
      cells.push_back(wording::milliseconds(profile, phases.*phase.seconds));
    }
    table.add_row(std::move(cells));
  };
  for (const LayerProfile& layer : profile.layers) {
    if (total(layer.phases) > 0) add_row(layer.name, layer.phases);
  }
  add_row("all", sum);
  return table.text() + "\n";
}

std::string value_table(const Graph& graph, std::string_view heading, const NamedValues& values) {
  if (values.empty()) return {};
  TextTable table({{heading}, {"dtype"}, {"shape"}});
  for (const auto& [name, id] : values) {
    table.add_row({name, to_string(graph.types()[id].dtype), to_string(graph.types()[id].shape)});
  }
  return table.text() + "\n";
}

// Empty if no parameter is read by more than one layer.
std::string sharing_table(const Graph& graph) {
  std::map<ValueId, std::vector<std::string_view>> readers;
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || graph.value(id).origin != Value::Origin::parameter) continue;
      std::vector<std::string_view>& layers = readers[id];
      if (layers.empty() || layers.back().data() != node.name.data()) layers.push_back(node.name);
    }
  }
  std::erase_if(readers, [](const auto& entry) { return entry.second.size() < 2; });
  if (readers.empty()) return {};
  TextTable table({{"shared parameter"}, {"shape"}, {"read by"}});
  for (const auto& [id, layers] : readers) {
    table.add_row(
        {graph.value(id).name, to_string(graph.types()[id].shape), join(layers, std::identity())});
  }
  return table.text() + "\n";
}

}  // namespace

std::string as_table(const Profile& profile) {
  std::string text =
      printable(profile.title + (profile.title.empty() ? "" : ": ") + wording::setting(profile));
  text += "\n\n";
  if (!profile.layers.empty()) {
    text += concat(layer_table(profile), "\n", phase_table(profile),
                   subtotal_table(profile, "block", profile.blocks),
                   subtotal_table(profile, "kind", profile.kinds));
  }
  return concat(text, "total ", fixed(1000 * profile.total_seconds, 3),
                " ms without timers; the layers add up to ", fixed(1000 * profile.sum.seconds(), 3),
                " ms; repeats: ", profile.repeats, "\n", with_commas(profile.sum.parameters),
                " parameters; a call takes ", as_bytes(profile.memory_bytes), " of memory\n");
}

std::string summary(const Graph& graph) {
  TextTable layers({{"layer"}, {"op"}, {"output"}, {"parameters", kRight}});
  for (const Node& node : graph.nodes()) {
    layers.add_row({node.name, std::string(node.op->name),
                    to_string(graph.types()[node.outputs.front()].shape),
                    wording::parameters(count_parameters(graph, node.inputs))});
  }
  ValueIds parameters;
  for (const NamedValue& parameter : graph.parameters()) parameters.push_back(parameter.id);
  const int64_t count = count_parameters(graph, std::move(parameters));
  return concat(value_table(graph, "input", graph.inputs()),
                graph.nodes().empty() ? "" : layers.text() + "\n", sharing_table(graph),
                value_table(graph, "output", graph.outputs()), with_commas(count), " parameters (",
                as_bytes(count * size_of(DType::float32)), ")\n");
}

}  // namespace hr
