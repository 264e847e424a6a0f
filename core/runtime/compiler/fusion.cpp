#include "runtime/compiler/fusion.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "graph/layouts.hpp"
#include "graph/ops/families.hpp"
#include "runtime/compiler/program.hpp"

namespace hr {
namespace {

// The consumer's input `input` is the producer's output, and nothing else reads that.
struct Pair {
  const Graph& graph;
  const Node& producer;
  const Node& consumer;
  size_t input;

  // The producer with other attributes, standing in for the consumer.
  Node extended(Attributes attributes) const {
    Node node{producer.op, producer.name, producer.inputs, std::move(attributes), producer.outputs};
    node.outputs.front() = consumer.outputs.front();
    return node;
  }

  // Whether the producer is one of `ops`, and its epilogue has not yet ended in an activation.
  bool is_open(std::initializer_list<std::string_view> ops) const {
    return std::ranges::count(ops, producer.op->name) > 0 &&
           ops::unpack_activation(producer.attributes).kind == Unary::identity;
  }
};

// The position of one of a node's declared inputs.
size_t input_index(const Node& node, std::string_view name) {
  return std::ranges::find(node.op->inputs, name, &InputSpec::name) - node.op->inputs.begin();
}

bool has_input(const Node& node, std::string_view name) {
  return node.inputs[input_index(node, name)] != kNoValue;
}

// An activation after a product, a convolution or a normalization becomes its epilogue.
std::optional<Node> fuse_activation(const Pair& pair) {
  const std::optional<Activation> activation = ops::activation_of(pair.consumer);
  if (!activation ||
      !pair.is_open({"product", "convolution", "scale_channels", "normalize_batch"})) {
    return std::nullopt;
  }
  return pair.extended(ops::pack(*activation, pair.producer.attributes));
}

// Batch normalization with fixed statistics folds into the convolution before it.
std::optional<Node> fuse_normalization(const Pair& pair) {
  if (!pair.is_open({"convolution"}) || pair.consumer.op->name != "scale_channels" ||
      has_input(pair.producer, "scale") || has_input(pair.producer, "residual")) {
    return std::nullopt;
  }
  Node conv = pair.extended(pair.producer.attributes);
  for (const std::string_view name : {"scale", "shift"}) {
    conv.inputs[input_index(conv, name)] = pair.consumer.inputs[input_index(pair.consumer, name)];
  }
  return conv;
}

// So does the addition of another value of the same shape.
std::optional<Node> fuse_residual(const Pair& pair) {
  if (!pair.is_open({"convolution"}) || pair.consumer.op->name != "add" ||
      has_input(pair.producer, "residual")) {
    return std::nullopt;
  }
  const ValueId residual = pair.consumer.inputs[1 - pair.input];
  const ValueTypes& types = pair.graph.types();
  if (!always_equal(types[residual].shape, types[pair.producer.outputs[0]].shape)) {
    return std::nullopt;
  }
  Node conv = pair.extended(pair.producer.attributes);
  conv.inputs[input_index(conv, "residual")] = residual;
  return conv;
}

// A multiplication by a constant after a conversion becomes its scale.
std::optional<Node> fuse_scale(const Pair& pair) {
  if (pair.producer.op->name != "convert" || pair.consumer.op->name != "mul" ||
      pair.producer.attributes.number("scale") != 1) {
    return std::nullopt;
  }
  const ValueId id = pair.consumer.inputs[1 - pair.input];
  const Value& factor = pair.graph.value(id);
  if (factor.origin != Value::Origin::constant ||
      pair.graph.types()[id] != ValueType{DType::float32, {}}) {
    return std::nullopt;
  }
  Attributes attributes = pair.producer.attributes;
  attributes.set("scale", static_cast<double>(*factor.data.data<float>()));
  return pair.extended(std::move(attributes));
}

// A product reads a transposed operand where it lies.
std::optional<Node> fuse_transpose(const Pair& pair) {
  if (pair.producer.op->name != "transpose" || pair.consumer.op->name != "product" ||
      pair.input > 1) {
    return std::nullopt;
  }
  Integers axes = ops::permutation(Operands(pair.producer, pair.graph.types()));
  std::swap(axes[axes.size() - 2], axes.back());
  if (!std::ranges::is_sorted(axes)) return std::nullopt;
  Node product = pair.consumer;
  const std::string_view flag = pair.input == 0 ? "transpose_a" : "transpose_b";
  product.attributes.set(flag, 1 - product.attributes.integer(flag));
  product.inputs[pair.input] = pair.producer.inputs[0];
  return product;
}

constexpr std::array kRules = {fuse_activation, fuse_normalization, fuse_residual, fuse_scale,
                               fuse_transpose};

// The layers that have a part in either node, but for `own`.
std::vector<std::string> layers_besides(const std::string& own, const Node& first,
                                        const Node& second) {
  std::vector<std::string> layers;
  const auto add = [&](const std::string& layer) {
    if (layer != own && std::ranges::count(layers, layer) == 0) layers.push_back(layer);
  };
  for (const Node* node : {&first, &second}) {
    add(node->name);
    std::ranges::for_each(node->absorbed, add);
  }
  return layers;
}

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
      const bool read = step.inputs[input] != kNoValue &&
                        step.op->input(input).kind != InputSpec::Kind::shape_only;
      if (read && accepts({&step, input})) uses[step.inputs[input]].push_back({&step, input});
    }
  }
  return uses;
}

// The attribute that gives the layout of a convolution's operand. Empty for any other use.
std::string_view layout_flag(Use use) {
  if (!use.step->op->name.starts_with("convolution")) return {};
  const std::string_view operand = use.step->op->input(use.input).name;
  return operand == "x" ? "x_channels_last" : operand == "dy" ? "y_channels_last" : "";
}

// The same for its result, unless a residual holds that to its layout.
std::string_view result_layout_flag(const Node& step) {
  if (step.op->name == "convolution_input_gradient") return "x_channels_last";
  return step.op->name == "convolution" && !has_input(step, "residual") ? "y_channels_last" : "";
}

bool transposes_to(Layout layout, const Graph& graph, const Node& step) {
  if (step.op->name != "transpose") return false;
  const Operands transpose(step, graph.types());
  return transpose.rank(0) >= 3 &&
         ops::permutation(transpose) == axes_to(layout, transpose.rank(0));
}

}  // namespace

std::vector<int> count_readers(const Graph& graph, const std::vector<Node>& steps,
                               const ValueIds& results) {
  std::vector<int> readers(graph.value_count());
  for (const ValueId id : results) {
    if (id != kNoValue) ++readers[id];
  }
  for (const Node& step : steps) {
    for (const ValueId id : read_inputs(step)) ++readers[id];
  }
  return readers;
}

void fuse(const Graph& graph, std::vector<Node>& steps, const ValueIds& results) {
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
        if (std::optional<Node> merged = rule({graph, *producers[id], step, input})) {
          merged->absorbed = layers_besides(merged->name, *producers[id], step);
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

void read_bytes_in_place(const Graph& graph, std::vector<Node>& steps, const ValueIds& results) {
  const std::vector<int> readers = count_readers(graph, steps, results);
  const auto uses = find_uses(
      graph, steps, [](Use use) { return use.step->op->name == "product" && use.input < 2; });
  for (Node& convert : steps) {
    const ValueId floats = convert.outputs[0];
    if (convert.op->name != "convert" || graph.types()[convert.inputs[0]].dtype != DType::uint8 ||
        std::ssize(uses[floats]) != readers[floats]) {
      continue;
    }
    for (const auto& [product, input] : uses[floats]) {
      product->inputs[input] = convert.inputs[0];
      product->attributes.set(input == 0 ? "scale_a" : "scale_b",
                              convert.attributes.number("scale"));
    }
    convert.op = nullptr;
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
