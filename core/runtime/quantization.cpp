#include "runtime/quantization.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/blocks.hpp"
#include "graph/copying.hpp"
#include "graph/quantization/weight_readers.hpp"
#include "runtime/profiler/text_table.hpp"

namespace hr {
namespace {

std::shared_ptr<Model> model_like(const Model& model, Graph graph) {
  return std::make_shared<Model>(std::move(graph), model.device(), model.seed(),
                                 model.seeds_taken(), model.precision());
}

Graph with_quantized(Graph graph, const QuantizedParameters& parameters) {
  for (const auto& [id, weights] : parameters) graph.set_quantized(id, weights);
  return graph;
}

// Results of different shapes, which data may decide, are infinitely far apart.
double relative_error(const Tensor& found, const Tensor& exact) {
  if (found.shape() != exact.shape()) return INFINITY;
  const Tensor a = found.to(host_device());
  const Tensor b = exact.to(host_device());
  for (const Tensor* tensor : {&a, &b}) tensor->storage()->wait();
  double difference = 0;
  double size = 0;
  for (int64_t index = 0; index < a.count(); ++index) {
    const double x = a.data<float>()[index];
    const double y = b.data<float>()[index];
    if (x != y) difference += (x - y) * (x - y);
    if (std::isfinite(y)) size += y * y;
  }
  return difference == 0 ? 0 : std::sqrt(difference / size);
}

// A sample need not have the inputs, such as labels, that only a loss reads.
Names computable_outputs(const Graph& graph, const TensorMap& inputs) {
  std::vector<bool> lacking(graph.value_count());
  for (const auto& [name, id] : graph.inputs()) lacking[id] = inputs.find(name) == nullptr;
  for (const Node& node : graph.nodes()) {
    const bool any =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && lacking[id]; });
    for (const ValueId id : node.outputs) lacking[id] = any;
  }
  Names names;
  for (const auto& [name, id] : graph.outputs()) {
    if (!lacking[id]) names.push_back(name);
  }
  // Running them all then says which input is missing.
  return names.empty() ? names_of(graph.outputs()) : names;
}

// Each quantized layer gets a twin beside it, which reads the same inputs and the quantized
// weights. So one run gives every layer's own error.
class Twins {
 public:
  Twins(Graph& graph, const QuantizedParameters& parameters) : graph_(graph) {
    for (const auto& [id, weights] : parameters) {
      twins_[id] = graph.adopt_parameter(concat("__quantized__.", id), weights);
    }
  }

  // A node that only passes weights on, such as a transpose, passes their twins on too.
  void follow(const Node& node) {
    const auto has_twin = [&](ValueId id) { return twins_.contains(id); };
    if (node.inputs.empty() || !has_twin(node.inputs[0]) || !reads_elements(node, 0)) return;
    for (size_t index = 0; const ValueId twin : add_twin(node))
      twins_[node.outputs[index++]] = twin;
  }

  ValueIds add_twin(Node node) {
    for (ValueId& id : node.inputs) id = twins_.contains(id) ? twins_.at(id) : id;
    const auto [inputs, parameters] = split_inputs(node);
    return graph_.apply_with_parameters({node.op->name, {}, inputs, node.attributes}, parameters);
  }

 private:
  Graph& graph_;
  std::map<ValueId, ValueId> twins_;
};

std::set<const Node*> layers_that_read(const ReadersByWeight& all_readers,
                                       const QuantizedParameters& parameters) {
  std::set<const Node*> layers;
  for (const auto& [id, readers] : all_readers) {
    if (parameters.contains(id)) layers.insert(readers.layers.begin(), readers.layers.end());
  }
  return layers;
}

std::string table_of(const QuantizationReport& report) {
  constexpr auto kRight = TextTable::Align::right;
  const auto percent = [](double error) {
    return std::isnan(error) ? "-" : fixed(100 * error, 3) + "%";
  };
  TextTable layers({{"layer"}, {"precision"}, {"own error", kRight}, {"total error", kRight}});
  for (const auto& [name, precision, error, total_error] : report.layers)
    layers.add_row({name, precision, percent(error), percent(total_error)});
  TextTable outputs({{"output"}, {"error", kRight}});
  for (const auto& [name, error] : report.outputs) outputs.add_row({name, percent(error)});
  const std::string count = concat("quantized layers: ", report.layers.size());
  return whole_report(Markup::text, layers.render(Markup::text) + outputs.render(Markup::text) +
                                        paragraph(Markup::text, {count}));
}

}  // namespace

std::shared_ptr<Model> quantize_model(const Model& model, const QuantizeOptions& options) {
  Graph graph = model.snapshot();
  const QuantizedParameters parameters =
      quantize_parameters(graph, find_weight_readers(graph), options);
  return model_like(model, with_quantized(std::move(graph), parameters));
}

QuantizationReport report_quantization(const Model& model, const TensorMap& inputs,
                                       const QuantizeOptions& options) {
  const Names outputs = computable_outputs(model.graph(), inputs);
  const Graph whole = model.snapshot();
  const ReadersByWeight readers = find_weight_readers(whole);
  const QuantizedParameters parameters = quantize_parameters(whole, readers, options);
  Graph original = whole;
  Graph quantized = with_quantized(whole, parameters);

  ValueIds roots;
  for (const std::string& name : outputs) roots.push_back(whole.outputs().find(name));
  const std::vector<const Node*> nodes = nodes_needed_for(whole, roots);
  std::set<const Node*> unconditional;
  for (const Statement& statement : nest(whole, nodes, roots)) {
    if (statement.blocks.empty()) unconditional.insert(&statement.node());
  }

  QuantizationReport report;
  Names of_original = outputs;
  Names of_quantized = outputs;
  const auto key = [](std::string_view role, size_t layer) { return concat("__", role, layer); };
  Twins twins(original, parameters);
  const std::set<const Node*> layers = layers_that_read(readers, parameters);
  for (const Node* node : nodes) {
    if (!layers.contains(node)) twins.follow(*node);
    if (!layers.contains(node) || whole.types()[node->outputs[0]].dtype != DType::float32) continue;
    const size_t layer = report.layers.size();
    report.layers.push_back({node->name, to_string(options.encoding), NAN, NAN});
    if (!unconditional.contains(node)) continue;
    original.add_output(of_original.emplace_back(key("layer", layer)), node->outputs[0]);
    original.add_output(of_original.emplace_back(key("twin", layer)), twins.add_twin(*node)[0]);
    quantized.add_output(of_quantized.emplace_back(key("layer", layer)), node->outputs[0]);
  }

  const TensorMap exact = model_like(model, std::move(original))->run(inputs, of_original, {});
  const TensorMap found = model_like(model, std::move(quantized))->run(inputs, of_quantized, {});
  for (size_t layer = 0; layer < report.layers.size(); ++layer) {
    const Tensor* const expected = exact.find(key("layer", layer));
    if (expected == nullptr) continue;
    report.layers[layer].error = relative_error(exact.at(key("twin", layer)), *expected);
    report.layers[layer].total_error = relative_error(found.at(key("layer", layer)), *expected);
  }
  for (const std::string& name : outputs) {
    if (exact.at(name).dtype() != DType::float32) continue;
    report.outputs.push_back({name, relative_error(found.at(name), exact.at(name))});
  }
  report.table = table_of(report);
  return report;
}

}  // namespace hr
