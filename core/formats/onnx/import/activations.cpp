#include <cmath>

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {
namespace {

using Function = std::function<Edge(const NodeImport& node, Edge x)>;

Rule unary(std::string_view onnx_op, std::vector<std::string_view> attributes, Function function) {
  return {onnx_op, std::move(attributes),
          [function = std::move(function)](const NodeImport& node) -> Edges {
            return {function(node, node.input(0))};
          }};
}

Rule same(std::string_view onnx_op, std::string_view op) {
  return unary(onnx_op, {}, [op](const NodeImport&, Edge x) { return apply(op, {x}); });
}

Edge relu(const NodeImport& /*node*/, Edge x) {
  return is_integer(x.dtype()) ? arithmetic("maximum", x, x.scalar(0)) : apply("relu", {x});
}

Edge leaky_relu(const NodeImport& node, Edge x) {
  return apply("leaky_relu", {x}, {{"negative_slope", node.number("alpha", 0.01)}});
}

// At 0 the slope is the weight, as in PyTorch: relu passes no gradient there, and clip all of it.
Edge prelu(const NodeImport& node, Edge x) {
  const Edge weight = node.weight(1);
  const Edge positive = relu(node, x);
  return positive + weight * apply("clip", {x, Edge(), x.scalar(0)});
}

Edge thresholded_relu(const NodeImport& node, Edge x) {
  return apply("where", {apply("greater", {x, x.scalar(node.number("alpha", 1))}), x, x.scalar(0)});
}

Edge elu(const NodeImport& node, Edge x) {
  return apply("elu", {x}, {{"alpha", node.number("alpha", 1)}});
}

Edge selu(const NodeImport& node, Edge x) {
  return apply("elu", {x}, {{"alpha", node.number("alpha", 1.6732632423543772)}}) *
         node.number("gamma", 1.0507009873554805);
}

Edge celu(const NodeImport& node, Edge x) {
  const Edge alpha = x.scalar(node.number("alpha", 1));
  return apply("elu", {x / alpha}) * alpha;
}

Edge gelu(const NodeImport& node, Edge x) {
  if (node.text("approximate", "none") != "tanh") return apply("gelu", {x});
  constexpr double kRootOfTwoOverPi = 0.7978845608028654;
  return x * apply("sigmoid", {(x + x * x * x * 0.044715) * (2 * kRootOfTwoOverPi)});
}

Edge swish(const NodeImport& node, Edge x) {
  const double alpha = node.number("alpha", 1);
  return alpha == 1 ? apply("silu", {x}) : x * apply("sigmoid", {x * alpha});
}

Edge mish(const NodeImport& /*node*/, Edge x) {
  return x * apply("tanh", {apply("softplus", {x})});
}

Edge softsign(const NodeImport& /*node*/, Edge x) { return x / (apply("abs", {x}) + 1); }

Edge hard_sigmoid(const NodeImport& node, Edge x) {
  const double alpha = node.number("alpha", 0.2);
  const double beta = node.number("beta", 0.5);
  if (std::abs(alpha * 6 - 1) < 1e-7 && beta == 0.5) return apply("hardsigmoid", {x});
  return apply("clip", {x * alpha + beta, x.scalar(0), x.scalar(1)});
}

Edge hardmax(Edge x, int axis) {
  const Edge best = apply("argmax", {x}, {{"axis", axis}, {"keepdims", 1}});
  return cast(apply("equal", {positions(x, axis), best}), DType::float32);
}

// Before opset 13, these ops took all the axes from `axis` on as one.
Rule along_axis(std::string_view onnx_op, std::function<Edge(Edge, int)> function) {
  return unary(onnx_op, {"axis"}, [function = std::move(function)](const NodeImport& node, Edge x) {
    const bool merges = node.opset() < 13;
    const int axis = node.axis(merges ? 1 : -1, x.rank());
    if (!merges || axis == x.rank() - 1) return function(x, axis);
    const Edge shape = extents(x, 0, x.rank());
    return reshape(function(flatten(x, axis, -1), axis), shape);
  });
}

Rule along_axis(std::string_view onnx_op, std::string_view op) {
  return along_axis(onnx_op, [op](Edge x, int axis) { return apply(op, {x}, {{"axis", axis}}); });
}

}  // namespace

void add_activation_rules(Rules& rules) {
  rules.insert(rules.end(), {same("Erf", "erf"),
                             same("Exp", "exp"),
                             same("HardSwish", "hardswish"),
                             same("Log", "log"),
                             same("Sigmoid", "sigmoid"),
                             same("Softplus", "softplus"),
                             same("Tanh", "tanh"),
                             unary("Celu", {"alpha"}, celu),
                             unary("Elu", {"alpha"}, elu),
                             unary("Gelu", {"approximate"}, gelu),
                             unary("HardSigmoid", {"alpha", "beta"}, hard_sigmoid),
                             unary("LeakyRelu", {"alpha"}, leaky_relu),
                             unary("Mish", {}, mish),
                             unary("PRelu", {}, prelu),
                             unary("Relu", {}, relu),
                             unary("Selu", {"alpha", "gamma"}, selu),
                             unary("Softsign", {}, softsign),
                             unary("Swish", {"alpha"}, swish),
                             unary("ThresholdedRelu", {"alpha"}, thresholded_relu),
                             along_axis("Hardmax", hardmax),
                             along_axis("LogSoftmax", "log_softmax"),
                             along_axis("Softmax", "softmax")});
}

}  // namespace hr::onnx
