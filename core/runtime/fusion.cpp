#include "runtime/fusion.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "graph/ops/families.hpp"
#include "runtime/program.hpp"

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
    return {producer.op, producer.name, producer.inputs, std::move(attributes), consumer.outputs};
  }
};

// An activation after a product becomes its epilogue.
std::optional<Node> fuse_activation(const Pair& pair) {
  const std::optional<Activation> activation = ops::activation_of(pair.consumer);
  if (!activation || pair.producer.op->name != "product" ||
      ops::unpack_activation(pair.producer.attributes).kind != Unary::identity) {
    return std::nullopt;
  }
  return pair.extended(ops::pack(*activation, pair.producer.attributes));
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

constexpr std::array kRules = {fuse_activation, fuse_scale, fuse_transpose};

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
  for (Node& step : steps) {
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      const ValueId id = step.inputs[input];
      if (id == kNoValue || readers[id] != 1 || producers[id] == nullptr) continue;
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
  }
  erase_merged(steps);
}

void read_bytes_in_place(const Graph& graph, std::vector<Node>& steps, const ValueIds& results) {
  const std::vector<int> readers = count_readers(graph, steps, results);
  for (Node& convert : steps) {
    if (convert.op->name != "convert" || graph.types()[convert.inputs[0]].dtype != DType::uint8)
      continue;
    std::vector<std::pair<Node*, int>> operands;
    for (Node& step : steps) {
      if (step.op == nullptr || step.op->name != "product") continue;
      for (const int input : {0, 1}) {
        if (step.inputs[input] == convert.outputs[0]) operands.emplace_back(&step, input);
      }
    }
    if (std::ssize(operands) != readers[convert.outputs[0]]) continue;
    for (const auto& [product, input] : operands) {
      product->inputs[input] = convert.inputs[0];
      product->attributes.set(input == 0 ? "scale_a" : "scale_b",
                              convert.attributes.number("scale"));
    }
    convert.op = nullptr;
  }
  erase_merged(steps);
}

}  // namespace hr
