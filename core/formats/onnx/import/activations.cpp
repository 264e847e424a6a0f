#include "formats/onnx/import/activations.hpp"

#include <cmath>

#include "formats/onnx/import/rule.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

using Function = std::function<Term(const NodeImport& node, Term x)>;

Rule unary(std::string_view onnx_op, std::vector<std::string_view> attributes, Function function) {
  return {onnx_op, std::move(attributes),
          [function = std::move(function)](const NodeImport& node) -> Terms {
            return {function(node, node.input(0))};
          }};
}

Term relu(const NodeImport& /*node*/, Term x) {
  return is_integer(x.dtype()) ? arithmetic("maximum", x, x.scalar(0)) : emit("relu", {x});
}

Term leaky_relu(const NodeImport& node, Term x) {
  return emit("leaky_relu", {x}, {{"negative_slope", node.number("alpha", 0.01)}});
}

// At 0 the slope is the weight, as in PyTorch: relu passes no gradient there, and clip all of it.
Term prelu(const NodeImport& node, Term x) {
  const Term weight = node.weight(1);
  const Term positive = relu(node, x);
  return positive + weight * emit("clip", {x, Term(), x.scalar(0)});
}

Term thresholded_relu(const NodeImport& node, Term x) {
  return emit("where", {emit("greater", {x, x.scalar(node.number("alpha", 1))}), x, x.scalar(0)});
}

Term shrink(const NodeImport& node, Term given) {
  const Term x = is_integer(given.dtype()) ? cast(given, DType::float32) : given;
  const double limit = node.number("lambd", 0.5);
  const double bias = node.number("bias", 0);
  const Term upper = emit("where", {emit("greater", {x, x.scalar(limit)}), x - bias, x.scalar(0)});
  return cast(emit("where", {emit("less", {x, x.scalar(-limit)}), x + bias, upper}), given.dtype());
}

Term elu(const NodeImport& node, Term x) {
  return emit("elu", {x}, {{"alpha", node.number("alpha", 1)}});
}

Term selu(const NodeImport& node, Term x) {
  return emit("elu", {x}, {{"alpha", node.number("alpha", 1.6732632423543772)}}) *
         node.number("gamma", 1.0507009873554805);
}

Term celu(const NodeImport& node, Term x) {
  const Term alpha = x.scalar(node.number("alpha", 1));
  return emit("elu", {x / alpha}) * alpha;
}

Term gelu(const NodeImport& node, Term x) {
  return node.text("approximate", "none") == "tanh" ? tanh_gelu(x) : emit("gelu", {x});
}

Term swish(const NodeImport& node, Term x) {
  const double alpha = node.number("alpha", 1);
  return alpha == 1 ? emit("silu", {x}) : x * emit("sigmoid", {x * alpha});
}

// `function` of the first input, times the second.
Rule gated(std::string_view onnx_op, std::string_view attribute, Function function) {
  return unary(onnx_op, {attribute},
               [function = std::move(function)](const NodeImport& node, Term x) {
                 if (!unify(x.shape(), node.input(1).shape()))
                   fail(Code::format, "its inputs differ in shape");
                 return function(node, x) * node.input(1);
               });
}

Term mish(const NodeImport& /*node*/, Term x) { return x * emit("tanh", {emit("softplus", {x})}); }

Term hard_sigmoid(const NodeImport& node, Term x) {
  const double alpha = node.number("alpha", 0.2);
  const double beta = node.number("beta", 0.5);
  // Paddle writes 0.1666667.
  if (std::abs(alpha * 6 - 1) < 1e-6 && beta == 0.5) return emit("hardsigmoid", {x});
  return emit("clip", {x * alpha + beta, x.scalar(0), x.scalar(1)});
}

Term hardmax(Term x, int axis) {
  const Term best = emit("argmax", {x}, {{"axis", axis}, {"keepdims", 1}});
  return cast(emit("equal", {positions(x, axis), best}), DType::float32);
}

// Before opset 13, these ops took all the axes from `axis` on as one.
Rule along_axis(std::string_view onnx_op, std::function<Term(Term, int)> function) {
  return unary(onnx_op, {"axis"}, [function = std::move(function)](const NodeImport& node, Term x) {
    const bool merges = node.opset() < 13;
    const int axis = node.axis(merges ? 1 : -1, x.rank());
    if (!merges || axis == x.rank() - 1) return function(x, axis);
    const Term shape = extents(x, 0, x.rank());
    return reshape(function(flatten(x, axis, -1), axis), shape);
  });
}

Rule along_axis(std::string_view onnx_op, std::string_view op) {
  return along_axis(onnx_op, [op](Term x, int axis) { return emit(op, {x}, {{"axis", axis}}); });
}

}  // namespace

Term tanh_gelu(Term x) {
  constexpr double kRootOfTwoOverPi = 0.7978845608028654;
  return x * emit("sigmoid", {(x + x * x * x * 0.044715) * (2 * kRootOfTwoOverPi)});
}

void add_activation_rules(Rules& rules) {
  rules.insert(rules.end(), {gated("GeGLU", "approximate", gelu), gated("SwiGLU", "alpha", swish)});
  rules.insert(
      rules.end(),
      {unary("Celu", {"alpha"}, celu), unary("Elu", {"alpha"}, elu),
       unary("Gelu", {"approximate"}, gelu), unary("HardSigmoid", {"alpha", "beta"}, hard_sigmoid),
       unary("LeakyRelu", {"alpha"}, leaky_relu), unary("Mish", {}, mish),
       unary("PRelu", {}, prelu), unary("Relu", {}, relu), unary("Selu", {"alpha", "gamma"}, selu),
       unary("Shrink", {"bias", "lambd"}, shrink), unary("Swish", {"alpha"}, swish),
       unary("ThresholdedRelu", {"alpha"}, thresholded_relu), along_axis("Hardmax", hardmax),
       along_axis("LogSoftmax", "log_softmax"), along_axis("Softmax", "softmax")});
  for (const Op& op : all_ops()) {
    if (op.onnx.empty() || std::ranges::count(rules, op.onnx, &Rule::op) > 0) continue;
    rules.push_back(
        unary(op.onnx, {}, [&op](const NodeImport&, Term x) { return emit(op.name, {x}); }));
  }
}

}  // namespace hr::onnx
