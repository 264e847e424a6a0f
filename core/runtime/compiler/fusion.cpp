#include "runtime/compiler/fusion.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "graph/layouts.hpp"
#include "graph/ops/families.hpp"
#include "graph/schedule/schedule.hpp"

namespace hr {
namespace {

// The consumer's input `input` is the producer's output, and nothing else reads that.
struct Pair {
  const Graph& graph;
  const Node& producer;
  const Node& consumer;
  size_t input;
  EqualShapes* assumed;  // See `fuse`.

  const Shape& shape(ValueId id) const { return graph.types()[id].shape; }

  // The producer with other attributes, standing in for the consumer.
  Node extended(Attributes attributes) const {
    Node node{producer.op, producer.name, producer.inputs, std::move(attributes), producer.outputs};
    node.quantized = producer.quantized;
    node.outputs.front() = consumer.outputs.front();
    return node;
  }

  // Whether the producer has an epilogue, which has not yet ended in an activation.
  bool is_open() const {
    return producer.op->has(Trait::ends_in_activation) &&
           ops::unpack_activation(producer.attributes).kind == Unary::identity;
  }
};

// What the node computes, if that is one function of this kind in float32, of all its inputs.
std::optional<Operation> operation_of(const Graph& graph, const Node& node, Operation::Kind kind) {
  if (!node.op->formula || read_inputs(node) != node.inputs ||
      graph.types()[node.outputs[0]].dtype != DType::float32) {
    return std::nullopt;
  }
  const Operation operation = node.op->formula(Operands(node, graph.types())).operation;
  return operation.kind == kind ? std::optional(operation) : std::nullopt;
}

bool computes(Binary function, const Graph& graph, const Node& node) {
  const std::optional<Operation> operation = operation_of(graph, node, Operation::Kind::binary);
  return operation && operation->binary == function;
}

// The position of one of a node's declared inputs.
size_t input_index(const Node& node, std::string_view name) {
  return std::ranges::find(node.op->inputs, name, &InputSpec::name) - node.op->inputs.begin();
}

// Whether the op has such an input, and the node has not been given it.
bool has_room_for(const Node& node, std::string_view name) {
  const size_t index = input_index(node, name);
  return index < node.inputs.size() && node.inputs[index] == kNoValue;
}

// An activation after a product, a convolution or a normalization becomes its epilogue.
std::optional<Node> fuse_activation(const Pair& pair) {
  const auto function = operation_of(pair.graph, pair.consumer, Operation::Kind::unary);
  if (!function || !pair.is_open()) return std::nullopt;
  return pair.extended(ops::pack({function->unary, function->alpha}, pair.producer.attributes));
}

// Batch normalization with fixed statistics folds into the convolution before it.
std::optional<Node> fuse_normalization(const Pair& pair) {
  if (!pair.is_open() || !pair.consumer.op->has(Trait::scales_channels) ||
      !has_room_for(pair.producer, "scale") || !has_room_for(pair.producer, "residual")) {
    return std::nullopt;
  }
  Node conv = pair.extended(pair.producer.attributes);
  for (const std::string_view name : {"scale", "shift"}) {
    conv.inputs[input_index(conv, name)] = pair.consumer.inputs[input_index(pair.consumer, name)];
  }
  return conv;
}

// The other term, if the consumer is an addition that the producer's epilogue could do as `input`.
ValueId addend(const Pair& pair, std::string_view input) {
  const bool fits = pair.is_open() && computes(Binary::add, pair.graph, pair.consumer) &&
                    has_room_for(pair.producer, input) && has_room_for(pair.producer, "residual");
  return fits ? pair.consumer.inputs[1 - pair.input] : kNoValue;
}

Node with_input(const Pair& pair, std::string_view input, ValueId id) {
  Node node = pair.extended(pair.producer.attributes);
  node.inputs[input_index(node, input)] = id;
  return node;
}

// A vector that is added to each row of a product is its bias.
std::optional<Node> fuse_bias(const Pair& pair) {
  const ValueId bias = addend(pair, "bias");
  if (bias == kNoValue || !pair.producer.op->has(Trait::multiplies_matrices)) return std::nullopt;
  const Shape& row = pair.shape(bias);
  const Shape& product = pair.shape(pair.producer.outputs[0]);
  if (row.rank() == 0 || row.rank() > product.rank() || !row.known() ||
      row.back() != product.back() || row.count() != row.back()) {
    return std::nullopt;
  }
  return with_input(pair, "bias", bias);
}

// Whether two shapes that are added look like the same one, whatever their unknown extents. In
// imported models most extents are unknown, and nearly always turn out to be equal.
bool probably_equal(const Shape& a, const Shape& b) {
  const auto is_single = [](int64_t extent) { return extent == 1; };
  return std::ranges::equal(a, b, {}, is_single, is_single) &&
         std::ranges::any_of(a, [](int64_t extent) { return extent > 1; });
}

// Another value of the same shape is a residual.
std::optional<Node> fuse_residual(const Pair& pair) {
  const ValueId residual = addend(pair, "residual");
  if (residual == kNoValue) return std::nullopt;
  const ValueId result = pair.producer.outputs[0];
  if (!always_equal(pair.shape(residual), pair.shape(result))) {
    if (pair.assumed == nullptr || !probably_equal(pair.shape(result), pair.shape(residual))) {
      return std::nullopt;
    }
    pair.assumed->emplace_back(residual, result);
  }
  return with_input(pair, "residual", residual);
}

// A product takes over a reshape that keeps its rows, so that its epilogue can go on beyond it.
std::optional<Node> fuse_reshape(const Pair& pair) {
  if (!pair.producer.op->has(Trait::multiplies_matrices) ||
      !pair.consumer.op->has(Trait::reshapes) || pair.input != 0) {
    return std::nullopt;
  }
  const int64_t columns = pair.shape(pair.producer.outputs[0]).back();
  const Shape& reshaped = pair.shape(pair.consumer.outputs[0]);
  if (!is_known(columns) || reshaped.rank() == 0 || reshaped.back() != columns) return std::nullopt;
  return pair.extended(pair.producer.attributes);
}

constexpr std::array kRules = {fuse_activation, fuse_normalization, fuse_bias, fuse_residual,
                               fuse_reshape};

// A step that has been merged into another is left without an op.
void erase_merged(std::vector<Node>& steps) {
  std::erase_if(steps, [](const Node& step) { return step.op == nullptr; });
}

// An input of a step.
struct Use {
  Node* step;
  size_t input;
};

// By ValueId, the uses that read its elements and that `accepts`.
std::vector<std::vector<Use>> find_uses(const Graph& graph, std::vector<Node>& steps,
                                        bool (*accepts)(Use)) {
  std::vector<std::vector<Use>> uses(graph.value_count());
  for (Node& step : steps) {
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (reads_elements(step, input) && accepts({&step, input}))
        uses[step.inputs[input]].push_back({&step, input});
    }
  }
  return uses;
}

// With quantized weights, a convolution takes only channels last.
std::string_view layout_flag(Use use) {
  return use.step->quantized.empty() ? use.step->op->input(use.input).layout_flag : "";
}

// The same for a step's result, unless a residual holds that to its layout.
std::string_view result_layout_flag(const Node& step) {
  const size_t residual = input_index(step, "residual");
  const bool held = residual < step.inputs.size() && step.inputs[residual] != kNoValue;
  return held || !step.quantized.empty() ? "" : step.op->layout_flag;
}

bool transposes_to(Layout layout, const Graph& graph, const Node& step) {
  if (!step.op->has(Trait::permutes_axes)) return false;
  const Operands transpose(step, graph.types());
  return transpose.rank(0) >= 3 &&
         ops::permutation(transpose) == axes_to(layout, transpose.rank(0));
}

}  // namespace

void fuse(const Graph& graph, std::vector<Node>& steps, const ValueIds& results,
          EqualShapes* assumed) {
  const std::vector<int> readers = count_readers(graph, steps, results);
  std::vector<Node*> producers(graph.value_count());
  std::vector<bool> read(graph.value_count());
  // A merged step runs in its consumer's place, which is too late for an earlier reader of one of
  // the producer's other outputs.
  const auto can_wait = [&](const Node* producer) {
    return producer != nullptr &&
           std::ranges::none_of(producer->outputs, [&](ValueId id) { return read[id]; });
  };
  for (Node& step : steps) {
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      const ValueId id = step.inputs[input];
      if (id == kNoValue || readers[id] != 1 || !can_wait(producers[id])) continue;
      for (const auto rule : kRules) {
        if (std::optional<Node> merged = rule({graph, *producers[id], step, input, assumed})) {
          for (const Node* part : {producers[id], &step})
            note_layers(merged->absorbed, merged->name, *part);
          step = std::move(*merged);
          producers[id]->op = nullptr;
          producers[id] = nullptr;
          break;
        }
      }
    }
    producers[step.outputs.front()] = &step;
    for (const ValueId id : read_inputs(step)) read[id] = true;
  }
  erase_merged(steps);
}

void keep_frozen_weights(const Graph& graph, std::span<Node> forward, const ValueIds& trained) {
  std::vector<bool> changes(graph.value_count());
  for (const ValueId id : trained) changes[id] = true;
  for (Node& step : forward) {
    if (step.op->has(Trait::multiplies_matrices) && !changes[step.inputs[input_index(step, "b")]]) {
      step.attributes.set("training", false);
    }
    if (std::ranges::any_of(read_inputs(step), [&](ValueId id) { return changes[id]; })) {
      for (const ValueId id : step.outputs) changes[id] = true;
    }
  }
}

void read_bytes_in_place(const Graph& graph, std::vector<Node>& steps, const ValueIds& results) {
  const std::vector<int> readers = count_readers(graph, steps, results);
  const auto uses = find_uses(graph, steps, [](Use) { return true; });
  const auto widens = [](Use use) {
    return use.step->op->has(Trait::widens_bytes) && use.input < 2 && use.step->quantized.empty();
  };
  for (Node& convert : steps) {
    if (convert.op == nullptr || !operation_of(graph, convert, Operation::Kind::unary) ||
        graph.types()[convert.inputs[0]].dtype != DType::uint8) {
      continue;
    }
    Node* last = &convert;
    std::optional<float> scale = 1;
    if (const ValueId id = convert.outputs[0];
        readers[id] == 1 && uses[id].size() == 1 &&
        computes(Binary::multiply, graph, *uses[id][0].step)) {
      last = uses[id][0].step;
      scale = graph.number_in(last->inputs[1 - uses[id][0].input]);
    }
    const ValueId floats = last->outputs[0];
    if (!scale || std::ranges::count_if(uses[floats], widens) != readers[floats]) continue;
    for (const auto& [product, input] : uses[floats]) {
      product->inputs[input] = convert.inputs[0];
      product->attributes.set(input == 0 ? "scale_a" : "scale_b", static_cast<double>(*scale));
    }
    convert.op = last->op = nullptr;
  }
  erase_merged(steps);
}

void transpose_in_convolutions(const Graph& graph, std::vector<Node>& steps,
                               const ValueIds& results) {
  const std::vector<int> readers = count_readers(graph, steps, results);
  const auto uses = find_uses(graph, steps, [](Use use) { return !layout_flag(use).empty(); });
  std::vector<Node*> producers(graph.value_count());
  for (Node& step : steps) {
    const ValueId to = step.outputs[0];
    producers[to] = &step;
    if (transposes_to(Layout::channels_last, graph, step) && std::ssize(uses[to]) == readers[to]) {
      for (const Use& use : uses[to]) {
        use.step->inputs[use.input] = step.inputs[0];
        use.step->attributes.set(layout_flag(use), false);
      }
    } else if (transposes_to(Layout::channels_first, graph, step)) {
      Node* const conv = producers[step.inputs[0]];
      if (conv == nullptr || readers[step.inputs[0]] != 1 || result_layout_flag(*conv).empty()) {
        continue;
      }
      conv->attributes.set(result_layout_flag(*conv), false);
      conv->outputs[0] = to;
    } else {
      continue;
    }
    step.op = nullptr;
    producers[to] = nullptr;
  }
  erase_merged(steps);
}

}  // namespace hr
