#include "formats/onnx/export/node_export.hpp"
#include "formats/onnx/onnx.hpp"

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
  Export state{.graph = graph, .values = Refs(graph.value_count())};
  Document& document = state.document;
  for (const auto& [name, id] : graph.inputs()) {
    state.values[id] = document.add_input(name, graph.types()[id]);
  }
  std::vector<std::string> output_names;
  for (const NamedValue& output : graph.outputs()) {
    output_names.push_back(document.reserve_output(output.name));
  }
  for (const Node& node : graph.nodes()) {
    NodeExport op(node, state);
    const Refs outputs = exporter_of(node)(op);
    op.finish();
    for (size_t index = 0; index < outputs.size(); ++index) {
      state.values[node.outputs[index]] = outputs[index];
    }
  }
  for (size_t index = 0; index < output_names.size(); ++index) {
    const ValueId id = graph.outputs()[index].id;
    document.add_output(output_names[index], value_of(state, id), graph.types()[id]);
  }
  document.write(path);
}

}  // namespace hr::onnx
