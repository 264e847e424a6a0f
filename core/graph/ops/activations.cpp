// Functions of one element.
#include <algorithm>

#include "graph/ops/families.hpp"
#include "kernels/formulas.hpp"

namespace hr::ops {
namespace {

struct Function {
  std::string_view name;
  Unary kind;
  std::string_view doc;
  std::string_view alpha_name;  // Of its one attribute, if it has one.
  double alpha = 0;
};

constexpr auto kFunctions = std::to_array<Function>({
    {"relu", Unary::relu, "`max(x, 0)`."},
    {"leaky_relu", Unary::leaky_relu,
     "`x` where it is positive, and `negative_slope * x` elsewhere.", "negative_slope", 0.01},
    {"elu", Unary::elu, "`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.", "alpha",
     1},
    {"gelu", Unary::gelu,
     "`x` times the standard normal distribution function of `x`: the exact form."},
    {"silu", Unary::silu, "`x * sigmoid(x)`."},
    {"sigmoid", Unary::sigmoid, "`1 / (1 + exp(-x))`."},
    {"tanh", Unary::tanh, "The hyperbolic tangent."},
    {"softplus", Unary::softplus, "`log(1 + exp(x))`."},
    {"relu6", Unary::relu6, "`x`, limited to the range from 0 to 6."},
    {"hardsigmoid", Unary::hardsigmoid, "`relu6(x + 3) / 6`."},
    {"hardswish", Unary::hardswish, "`x * hardsigmoid(x)`."},
    {"erf", Unary::erf, "The error function."},
    {"exp", Unary::exp, "e to the power `x`."},
    {"log", Unary::log, "The natural logarithm."},
    {"sqrt", Unary::sqrt, "The square root."},
    {"abs", Unary::abs, "The absolute value."},
    {"neg", Unary::negative, "`-x`."},
});

const Function* find_function(std::string_view name) {
  const auto* found = std::ranges::find(kFunctions, name, &Function::name);
  return found != kFunctions.end() ? found : nullptr;
}

Activation configured(const Function& function, const Attributes& attributes) {
  if (function.alpha_name.empty()) return {function.kind};
  return {function.kind, static_cast<float>(attributes.number(function.alpha_name))};
}

Op function_op(const Function& function) {
  Op op{.name = function.name,
        .doc = function.doc,
        .inputs = {{"x"}},
        .elementwise = true,
        .infer = same_floats};
  if (!function.alpha_name.empty()) {
    op.attributes = {{function.alpha_name, AttributeType::number, function.alpha}};
  }
  op.bind = [&function](Binder& op) -> Launch {
    return [activation = configured(function, op.attributes()),
            count = op.shape(0).count()](const Frame& frame) {
      frame.kernels().unary(activation, frame.in(0), frame.out(), count);
    };
  };
  op.gradient = [&function](Backprop& op) {
    const Term dy = op.output_gradient();
    if (function.kind == Unary::negative) return op.give(0, -dy);
    const Term saved = slope_uses_output(function.kind) ? op.output() : op.input(0);
    op.give(0,
            emit("activation_gradient", {dy, saved}, pack(configured(function, op.attributes()))));
  };
  return op;
}

Launch bind_gradient(const Binder& op) {
  return [activation = unpack_activation(op.attributes()),
          count = op.shape(0).count()](const Frame& frame) {
    frame.kernels().unary_gradient(activation, frame.in(1), frame.in(0), frame.out(), count);
  };
}

}  // namespace

std::optional<Activation> activation_of(const Node& node) {
  const Function* function = find_function(node.op->name);
  if (function == nullptr) return std::nullopt;
  return configured(*function, node.attributes);
}

AttributeSpec activation_attribute() {
  AttributeSpec spec =
      optional_attribute("activation", AttributeType::string, "The op to apply to the result.");
  for (const Function& function : kFunctions) spec.choices.push_back(function.name);
  return spec;
}

// That is what relu's gradient does.
Term keep_where(Term mask, Term x) {
  return emit("activation_gradient", {x, mask}, pack({Unary::relu}));
}

Attributes pack(Activation activation, Attributes others) {
  others.set("activation", static_cast<int64_t>(activation.kind));
  others.set("alpha", static_cast<double>(activation.alpha));
  return others;
}

Activation unpack_activation(const Attributes& attributes) {
  return {static_cast<Unary>(attributes.integer("activation")),
          static_cast<float>(attributes.number("alpha"))};
}

std::vector<AttributeSpec> with_activation(std::vector<AttributeSpec> others) {
  others.push_back({"activation", AttributeType::integer, static_cast<int64_t>(Unary::identity)});
  others.push_back({"alpha", AttributeType::number, 0.0});
  return others;
}

void add_activations(Table& table) {
  for (const Function& function : kFunctions) table.push_back(function_op(function));
  table.push_back({.name = "activation_gradient",
                   .inputs = {{"dy"}, {"saved"}},
                   .attributes = with_activation({}),
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_gradient});
}

}  // namespace hr::ops
