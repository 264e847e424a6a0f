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

}  // namespace

std::vector<Node> fuse(const Graph& graph, const std::vector<const Node*>& primitives,
                       const ValueIds& results) {
  std::vector<int> readers(graph.value_count());
  for (const ValueId id : results) {
    if (id != kNoValue) ++readers[id];
  }
  for (const Node* node : primitives) {
    for (const ValueId id : read_inputs(*node)) ++readers[id];
  }

  std::vector<Node> steps;  // One that has been merged into a later one has no op.
  std::vector<std::optional<size_t>> producers(graph.value_count());
  for (const Node* primitive : primitives) {
    Node step = *primitive;
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      const ValueId id = step.inputs[input];
      if (id == kNoValue || readers[id] != 1 || !producers[id]) continue;
      Node& producer = steps[*producers[id]];
      for (const auto rule : kRules) {
        if (producer.op == nullptr) break;
        if (std::optional<Node> merged = rule({graph, producer, step, input})) {
          step = std::move(*merged);
          producer.op = nullptr;
        }
      }
    }
    producers[step.outputs.front()] = steps.size();
    steps.push_back(std::move(step));
  }
  std::erase_if(steps, [](const Node& step) { return step.op == nullptr; });
  return steps;
}

}  // namespace hr
