#include "runtime/profiler/summaries.hpp"

#include <map>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "runtime/profiler/attribution.hpp"
#include "runtime/profiler/wording.hpp"

namespace hr {
namespace {

Markup markup_named(std::string_view format) {
  if (format == "table") return Markup::text;
  if (format == "html") return Markup::html;
  fail(Code::value, "there is no format ", quote(format), "; there are: 'line', 'table', 'html'");
}

// `describe` of the first few items, and the number of the others.
template <class Items, class Describe>
std::string first_few(const Items& items, Describe describe) {
  constexpr int64_t kMostListed = 8;
  const int64_t listed = std::min<int64_t>(std::ssize(items), kMostListed);
  const int64_t others = std::ssize(items) - listed;
  return printable(join(std::ranges::subrange(items.begin(), items.begin() + listed), describe) +
                   (others > 0 ? concat(", and ", others, " more") : ""));
}

TextTable value_table(const Graph& graph, std::string_view heading, const NamedValues& values) {
  TextTable table({{heading}, {"dtype"}, {"shape"}});
  for (const auto& [name, id] : values) {
    table.add_row({name, to_string(graph.types()[id].dtype), to_string(graph.types()[id].shape)});
  }
  return table;
}

TextTable node_table(const Graph& graph) {
  TextTable table({{"layer"}, {"op"}, {"output"}, {"parameters", TextTable::Align::right}});
  for (const Node& node : graph.nodes()) {
    table.add_row({node.name, std::string(node.op->name),
                   to_string(graph.types()[node.outputs.front()].shape),
                   wording::parameters(count_parameters(graph, node.inputs))});
  }
  return table;
}

// Empty if no parameter is read by more than one layer.
TextTable sharing_table(const Graph& graph) {
  std::map<ValueId, std::vector<std::string_view>> readers;
  for (const Node& node : graph.nodes()) {
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || graph.value(id).origin != Value::Origin::parameter) continue;
      std::vector<std::string_view>& layers = readers[id];
      if (layers.empty() || layers.back().data() != node.name.data()) layers.push_back(node.name);
    }
  }
  std::erase_if(readers, [](const auto& entry) { return entry.second.size() < 2; });
  TextTable table({{"shared parameter"}, {"shape"}, {"read by"}});
  for (const auto& [id, layers] : readers) {
    table.add_row(
        {graph.value(id).name, to_string(graph.types()[id].shape), join(layers, std::identity())});
  }
  return table;
}

}  // namespace

std::string summary(const Graph& graph, std::string_view format, const Backend* backend) {
  ValueIds parameters;
  std::set<std::string> encodings;
  int64_t saved_bytes = 0;
  for (const auto& [name, id] : graph.parameters()) {
    parameters.push_back(id);
    const QuantizedTensor* const weights = graph.value(id).quantized.get();
    if (weights == nullptr) continue;
    encodings.insert(to_string(weights->encoding));
    saved_bytes += byte_size(DType::float32, weights->shape) - weights->code_bytes();
  }
  const int64_t count = count_parameters(graph, std::move(parameters));
  if (format == "line") {
    const auto describe = [&](const NamedValue& value) {
      const ValueType& type = graph.types()[value.id];
      return concat(value.name, ": ", type.dtype, " ", type.shape);
    };
    std::string place = backend != nullptr ? ", device=" + quote(backend->device.name()) : "";
    if (backend != nullptr && backend->precision != Precision::float32) {
      place += ", precision=" + quote(name_of(backend->precision));
    }
    if (!encodings.empty()) place += ", quantized=" + quote(join(encodings, std::identity()));
    return concat(backend != nullptr ? "Model" : "Graph", "(inputs=[",
                  first_few(graph.inputs(), describe), "], outputs=[",
                  first_few(graph.outputs(), describe), "], layers=", graph.nodes().size(),
                  ", parameters=", count, place, ")");
  }
  const Markup markup = markup_named(format);
  std::string parts;
  for (const TextTable& table :
       {value_table(graph, "input", graph.inputs()), node_table(graph), sharing_table(graph),
        value_table(graph, "output", graph.outputs())}) {
    parts += table.render(markup);
  }
  const std::string size = concat(
      with_commas(count), " parameters (", as_bytes(count * size_of(DType::float32) - saved_bytes),
      encodings.empty() ? "" : ", with weights in " + join(encodings, std::identity()), ")");
  return whole_report(markup, parts + paragraph(markup, {size}));
}

std::string summary(const TensorMap& tensors, std::string_view format) {
  if (format == "line") {
    const auto describe = [](const TensorMap::Entry& entry) {
      const auto& [name, tensor] = entry;
      return concat(name, ": ", tensor.dtype(), " ", tensor.shape(), " on ",
                    tensor.device().name());
    };
    return concat("Batch(", first_few(tensors, describe), ")");
  }
  const Markup markup = markup_named(format);
  TextTable table({{"name"}, {"dtype"}, {"shape"}, {"device"}});
  for (const auto& [name, tensor] : tensors) {
    table.add_row(
        {name, to_string(tensor.dtype()), to_string(tensor.shape()), tensor.device().name()});
  }
  return whole_report(markup, table.render(markup));
}

}  // namespace hr
