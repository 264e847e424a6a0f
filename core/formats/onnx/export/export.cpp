#include "formats/onnx/export/control_flow.hpp"
#include "formats/onnx/export/node_export.hpp"
#include "formats/onnx/export/quantized.hpp"
#include "formats/onnx/onnx.hpp"
#include "graph/copying.hpp"
#include "graph/custom_op.hpp"
#include "graph/rewrite.hpp"

namespace hr::onnx {
namespace {

const Exporter* exporter_of(const Node& node) {
  static const Exporters* const table = [] {
    auto* exporters = new Exporters;
    for (const auto add : {
             add_elementwise_exporters,
             add_indexing_exporters,
             add_image_exporters,
             add_layer_exporters,
             add_noise_exporters,
             add_quantized_exporters,
             add_recurrent_exporters,
             add_sequence_exporters,
             add_shape_exporters,
         }) {
      add(*exporters);
    }
    return exporters;
  }();
  const auto found = table->find(node.op->name);
  return found != table->end() ? &found->second : nullptr;
}

// It takes an op apart only as far as ops that have a form in ONNX.
class ExportEmitter final : public Emitter {
 public:
  ExportEmitter(Graph& graph, const Backend& backend, std::string layer)
      : Emitter(graph, backend, false, false), name_(std::move(layer)) {
    set_layer(name_);
  }

  ValueIds apply(std::string_view name, ValueIds inputs, const Attributes& attributes) override {
    const Op& op = find_op(name);
    if (op.lower && !op.parameters && exporter_of({.op = &op}) != nullptr) {
      return graph().append(op, name_, std::move(inputs), attributes);
    }
    return Emitter::apply(name, std::move(inputs), attributes);
  }

 private:
  std::string name_;
};

// What a node without an exporter is lowered to: the graph's nodes [first, end).
struct Lowered {
  size_t first;
  size_t end;
  ValueIds outputs;
};

std::map<const Node*, Lowered> lower_the_rest(Graph& graph) {
  const Backend portable{BackendKind::none, host_device(), Layout::channels_first};
  std::map<const Node*, Lowered> lowered;
  for (size_t index = 0, own = graph.nodes().size(); index < own; ++index) {
    const Node& node = graph.nodes()[index];
    if (exporter_of(node) != nullptr || !node.op->lower) continue;
    ExportEmitter emitter(graph, portable, node.name);
    const size_t first = graph.nodes().size();
    ValueIds outputs = emitter.emit(node, node.inputs);
    lowered[&node] = {first, graph.nodes().size(), std::move(outputs)};
  }
  return lowered;
}

// A layer's name goes to its `last` node.
void export_node(const Node& node, Export& state, bool last = true) {
  const Exporter* const exporter = exporter_of(node);
  if (exporter == nullptr) fail(Code::internal, to_string(node), " has no form in ONNX");
  NodeExport op(node, state, last);
  const Refs results = (*exporter)(op);
  op.finish();
  for (size_t index = 0; index < results.size(); ++index) {
    state.values[node.outputs[index]] = results[index];
  }
}

void export_block(const Block& block, const std::map<const Node*, Lowered>& lowered,
                  Export& state) {
  for (const Statement& statement : block) {
    const Node& node = statement.node();
    if (!statement.blocks.empty()) {
      export_control_flow(statement, state,
                          [&](const Block& inner) { export_block(inner, lowered, state); });
    } else if (!lowered.contains(&node)) {
      export_node(node, state);
    } else {
      const auto& [first, end, results] = lowered.at(&node);
      for (size_t index = first; index < end; ++index)
        export_node(state.graph.nodes()[index], state, index + 1 == end);
      for (size_t index = 0; index < results.size(); ++index) {
        state.values[node.outputs[index]] = value_of(state, results[index]);
      }
    }
  }
}

}  // namespace

void export_model(const Graph& graph, Destination& destination) {
  std::vector<std::string> outputs;
  for (const NamedValue& output : graph.outputs()) outputs.push_back(output.name);
  Graph needed = extract(graph, outputs);
  require_no_custom_op(needed);
  std::vector<const Node*> own_nodes;
  for (const Node& node : needed.nodes()) own_nodes.push_back(&node);
  ValueIds roots;
  for (const NamedValue& output : needed.outputs()) roots.push_back(output.id);
  const Block top = nest(needed, own_nodes, roots);
  const std::map<const Node*, Lowered> lowered = lower_the_rest(needed);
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
  for (const Node* node : own_nodes) document.reserve_layer(node->name);
  export_block(top, lowered, state);
  for (size_t index = 0; index < output_names.size(); ++index) {
    const ValueId id = needed.outputs()[index].id;
    document.add_output(output_names[index], value_of(state, id), needed.types()[id]);
  }
  // A strict load needs those that nothing reads, too.
  for (const auto& [name, id] : graph.parameters()) {
    if (!document.has_parameter(name)) export_parameter(document, graph.value(id));
  }
  document.write(destination);
}

}  // namespace hr::onnx
