#include "formats/onnx/export/node_export.hpp"
#include "formats/onnx/onnx.hpp"
#include "graph/copying.hpp"

namespace hr::onnx {
namespace {

const Exporter& exporter_of(const Node& node) {
  static const Exporters* const table = [] {
    auto* exporters = new Exporters;
    for (const auto add : {add_elementwise_exporters, add_layer_exporters, add_recurrent_exporters,
                           add_sequence_exporters, add_shape_exporters}) {
      add(*exporters);
    }
    return exporters;
  }();
  const auto found = table->find(node.op->name);
  if (found == table->end()) fail(Code::internal, to_string(node), " has no form in ONNX");
  return found->second;
}

}  // namespace

void export_model(const Graph& graph, std::string_view path) {
  std::vector<std::string> outputs;
  for (const NamedValue& output : graph.outputs()) outputs.push_back(output.name);
  const Graph needed = extract(graph, outputs);
  Export state{.graph = needed, .values = Refs(needed.value_count())};
  Document& document = state.document;
  for (const auto& [name, id] : needed.inputs()) {
    state.values[id] = document.add_input(name, needed.types()[id]);
  }
  std::vector<std::string> output_names;
  for (const NamedValue& output : needed.outputs()) {
    output_names.push_back(document.reserve_output(output.name));
  }
  for (const NamedValue& parameter : graph.parameters()) document.reserve_parameter(parameter.name);
  for (const Node& node : needed.nodes()) document.reserve_layer(node.name);
  for (const Node& node : needed.nodes()) {
    NodeExport op(node, state);
    const Refs results = exporter_of(node)(op);
    op.finish();
    for (size_t index = 0; index < results.size(); ++index) {
      state.values[node.outputs[index]] = results[index];
    }
  }
  for (size_t index = 0; index < output_names.size(); ++index) {
    const ValueId id = needed.outputs()[index].id;
    document.add_output(output_names[index], value_of(state, id), needed.types()[id]);
  }
  // A strict load needs those that nothing reads, too.
  for (const auto& [name, id] : graph.parameters()) {
    if (!document.has_parameter(name)) document.add_parameter(name, graph.value(id).data);
  }
  document.write(path);
}

}  // namespace hr::onnx
