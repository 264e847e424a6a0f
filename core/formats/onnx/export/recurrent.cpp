// Recurrent layers and cells, as one ONNX node for each layer. Those have their steps first, since
// ONNX Runtime takes no other layout.
#include <algorithm>

#include "formats/onnx/export/node_export.hpp"
#include "formats/onnx/export/quantized.hpp"
#include "formats/onnx/gates.hpp"
#include "graph/copying.hpp"
#include "graph/ops/gate_functions.hpp"

namespace hr::onnx {
namespace {

int64_t directions_of(const Attributes& attributes) {
  return attributes.has("bidirectional") && attributes.flag("bidirectional") ? 2 : 1;
}

class Recurrent {
 public:
  Recurrent(NodeExport& op, Gates gates)
      : op_(op),
        attributes_(op.attributes()),
        gates_(std::move(gates)),
        hidden_(attributes_.integer("hidden_size")),
        directions_(directions_of(attributes_)),
        first_parameter_(static_cast<int>(op.node().op->inputs.size())),
        states_(gates_.op == "lstm" ? 2 : 1) {}

  Refs cell() {
    Refs states;
    for (int state = 0; state < states_; ++state) {
      const Ref given = initial_state(state);
      states.push_back(given ? op_.unsqueeze(given, {0}) : given);
    }
    Refs results = sweep(0, op_.unsqueeze(op_.input(0), {0}), {}, states);
    results.erase(results.begin());
    for (Ref& state : results) state = op_.squeeze(state, {0});
    return results;
  }

  Refs layers() {
    constexpr int kLengths = 1;
    const int64_t count = attributes_.integer("num_layers");
    const auto in_other_layout = [&](Ref x) {
      return attributes_.flag("batch_first") ? op_.transpose(x, {1, 0, 2}) : x;
    };
    const Ref lengths = op_.has(kLengths) ? op_.cast(op_.input(kLengths), DType::int32) : Ref();
    Ref x = in_other_layout(op_.input(0));
    std::vector<Refs> final_states(states_);
    for (int64_t layer = 0; layer < count; ++layer) {
      Refs states;
      for (int state = 0; state < states_; ++state) {
        const Ref all = initial_state(state);
        states.push_back(all && count > 1
                             ? op_.slice(all, 0, layer * directions_, (layer + 1) * directions_)
                             : all);
      }
      const Refs results = sweep(layer, x, lengths, states);
      x = directions_ == 1
              ? op_.squeeze(results[0], {1})
              : op_.reshape(op_.transpose(results[0], {0, 2, 1, 3}), {0, 0, 2 * hidden_});
      for (int state = 0; state < states_; ++state)
        final_states[state].push_back(results[1 + state]);
    }
    Refs outputs{in_other_layout(x)};
    for (int state = 0; state < states_; ++state) {
      outputs.push_back(kept_if_empty(op_.concat(final_states[state], 0), state, lengths));
    }
    return outputs;
  }

 private:
  Ref initial_state(int state) const { return op_.input(first_parameter_ - states_ + state); }

  // A sequence without steps keeps its state, where ONNX Runtime would give zeros.
  Ref kept_if_empty(Ref result, int state, Ref lengths) {
    if (!lengths || !initial_state(state)) return result;
    const Ref empty = op_.add("Equal", {op_.unsqueeze(lengths, {1}), op_.scalar(0, DType::int32)});
    return op_.add("Where", {empty, initial_state(state), result});
  }

  Refs sweep(int64_t layer, Ref x, Ref lengths, const Refs& states) {
    Settings settings{{"hidden_size", hidden_},
                      {"direction", directions_ == 2 ? "bidirectional" : "forward"}};
    if (attributes_.has("linear_before_reset")) {
      settings.push_back({"linear_before_reset", attributes_.integer("linear_before_reset")});
    }
    if (attributes_.has("clip")) settings.push_back({"clip", attributes_.number("clip")});
    if (is_set("input_forget")) settings.push_back({"input_forget", 1});
    add_activations(settings);
    Refs inputs{x, stacked(layer, "W", {0}), stacked(layer, "R", {1}),
                attributes_.flag("bias") ? stacked(layer, "B", {2, 3}) : Ref(), lengths};
    inputs.insert(inputs.end(), states.begin(), states.end());
    if (is_set("peepholes")) inputs.push_back(stacked(layer, "P", {per_sweep() - 1}));
    return op_.add_main(gates_.onnx_op, inputs, settings, 1 + states_);
  }

  bool is_set(std::string_view flag) const {
    return attributes_.has(flag) && attributes_.flag(flag);
  }
  int64_t per_sweep() const { return (is_set("bias") ? 4 : 2) + (is_set("peepholes") ? 1 : 0); }

  void add_activations(Settings& settings) const {
    std::vector<std::string> names;
    std::array<std::vector<float>, 2> arguments;
    bool usual = true;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const ops::GateFunctions functions = ops::gate_functions_of(op_.node(), direction);
      usual = usual && functions == ops::usual_gate_functions(gates_.op);
      for (const auto& [kind, given] : functions) {
        names.emplace_back(kind->onnx);
        for (size_t index = 0; index < kind->argument_count; ++index)
          arguments[index].push_back(given[index]);
      }
    }
    if (usual) return;
    settings.push_back({"activations", names});
    for (size_t index = 0; index < arguments.size(); ++index) {
      std::vector<float>& list = arguments[index];
      if (list.empty()) continue;
      // ONNX gives the numbers in turn to the functions that take one, but ONNX Runtime's RNN gives
      // one to each direction. With a lone number written twice, the two agree.
      if (gates_.op == "rnn" && std::ssize(list) < directions_) list.push_back(list.front());
      settings.push_back({index == 0 ? "activation_alpha" : "activation_beta", list});
    }
  }

  // Headrace's gate in each of ONNX's places.
  static Integers order_of(const Gates& gates) {
    Integers order(gates.count());
    for (int64_t gate = 0; gate < gates.count(); ++gate) order[gates.in_onnx[gate]] = gate;
    return order;
  }

  // One of ONNX's inputs, which holds some of each sweep's parameters: `members`.
  Ref stacked(int64_t layer, std::string_view name, const Integers& members) {
    const Integers order = order_of(name == "P" ? Gates::peepholes() : gates_);
    ValueIds ids;
    for (int64_t sweep = layer * directions_; sweep < (layer + 1) * directions_; ++sweep) {
      for (const int64_t member : members)
        ids.push_back(op_.node().inputs[first_parameter_ + sweep * per_sweep() + member]);
    }
    Export& state = op_.state();
    Ref& known = state.stacked_weights[ids];
    if (known) return known;
    const Shape each = state.graph.types()[ids.front()].shape;
    const Shape shape =
        Shape{directions_, std::ssize(members) * each[0]}.followed_by(each.axes(1, each.rank()));
    if (!is_only_use_of(ids)) return known = computed(ids, order, shape);
    std::vector<std::string> names;
    for (const ValueId id : ids) names.push_back(state.graph.value(id).name);
    const std::string stack = concat(op_.node().name, ".", name, "_l", layer);
    const auto is_quantized = [&](ValueId id) {
      return state.graph.value(id).quantized != nullptr;
    };
    if (std::ranges::none_of(ids, is_quantized)) {
      return known = state.document.add_stack(stack, names, shape, pieces(ids, order));
    }
    const std::optional<QuantizedTensor> rows = quantized_rows(ids, order);
    if (!rows) return known = computed(ids, order, shape);
    return known = op_.reshape(export_quantized_stack(state.document, stack, names, *rows),
                               {shape.begin(), shape.end()});
  }

  // Nothing unless they are all quantized alike.
  std::optional<QuantizedTensor> quantized_rows(const ValueIds& ids, const Integers& order) const {
    const auto kind = [](const QuantizedTensor& tensor) {
      return std::tuple(tensor.encoding, tensor.block_columns, tensor.dynamic);
    };
    std::vector<QuantizedTensor> matrices;
    Integers picked;
    for (const ValueId id : ids) {
      const QuantizedTensor* const matrix = op_.state().graph.value(id).quantized.get();
      if (matrix == nullptr || (!matrices.empty() && kind(*matrix) != kind(matrices.front())))
        return std::nullopt;
      for (const int64_t gate : order)
        picked.push_back(std::ssize(matrices) * std::ssize(order) + gate);
      matrices.push_back(*matrix);
    }
    return gather_rows(matrices, picked, hidden_);
  }

  // Whether they are parameters that only this layer reads, each in one place. The file then needs
  // them in no other form.
  bool is_only_use_of(const ValueIds& ids) const {
    const Graph& graph = op_.state().graph;
    const ValueIds own = split_inputs(op_.node()).parameters;
    const auto is_member = [&](ValueId id) { return std::ranges::count(ids, id) > 0; };
    const auto is_single_parameter = [&](ValueId id) {
      return graph.value(id).origin == Value::Origin::parameter && std::ranges::count(own, id) == 1;
    };
    const auto reads_otherwise = [&](const Node& node) {
      const auto [inputs, parameters] = split_inputs(node);
      const bool reuses_layer = node.op == op_.node().op && parameters == own &&
                                directions_of(node.attributes) == directions_;
      return std::ranges::any_of(reuses_layer ? inputs : node.inputs, is_member);
    };
    return std::ranges::all_of(ids, is_single_parameter) &&
           std::ranges::none_of(graph.nodes(), reads_otherwise) &&
           std::ranges::none_of(graph.outputs(), is_member, &NamedValue::id);
  }

  std::vector<Bytes> pieces(const ValueIds& ids, const Integers& order) const {
    std::vector<Bytes> all;
    for (const ValueId id : ids) {
      const Tensor& data = op_.state().graph.value(id).data;
      const int64_t size = data.bytes() / std::ssize(order);
      for (const int64_t gate : order) all.emplace_back(data.data() + gate * size, size);
    }
    return all;
  }

  // For weights that are shared with something else, or are no parameters.
  Ref computed(const ValueIds& ids, const Integers& order, const Shape& shape) {
    Refs all;
    for (const ValueId id : ids) {
      for (const int64_t gate : order) {
        all.push_back(
            op_.slice(value_of(op_.state(), id), 0, gate * hidden_, (gate + 1) * hidden_));
      }
    }
    return op_.reshape(op_.concat(all, 0), {shape.begin(), shape.end()});
  }

  NodeExport& op_;
  const Attributes& attributes_;
  Gates gates_;
  int64_t hidden_;
  int64_t directions_;
  int first_parameter_;  // The initial states come just before.
  int states_;
};

}  // namespace

void add_recurrent_exporters(Exporters& table) {
  table["lstm"] = [](NodeExport& op) { return Recurrent(op, Gates::lstm()).layers(); };
  table["gru"] = [](NodeExport& op) { return Recurrent(op, Gates::gru()).layers(); };
  table["rnn"] = [](NodeExport& op) { return Recurrent(op, Gates::rnn()).layers(); };
  table["lstm_cell"] = [](NodeExport& op) { return Recurrent(op, Gates::lstm()).cell(); };
  table["gru_cell"] = [](NodeExport& op) { return Recurrent(op, Gates::gru()).cell(); };
}

}  // namespace hr::onnx
