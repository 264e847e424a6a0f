// Functions of one element.
#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

struct Function {
  std::string_view name;
  Unary kind;
  std::string_view doc;
  std::string_view onnx;        // As in Op.
  std::string_view alpha_name;  // Of its one attribute, if it has one.
  double alpha = 0;
};

constexpr auto kFunctions = std::to_array<Function>({
    {"relu", Unary::relu, "`max(x, 0)`.", "Relu"},
    {"leaky_relu", Unary::leaky_relu,
     "`x` where it is positive, and `negative_slope * x` elsewhere.", "", "negative_slope", 0.01},
    {"elu", Unary::elu, "`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.", "",
     "alpha", 1},
    {"gelu", Unary::gelu,
     "`x` times the standard normal distribution function of `x`: the exact form."},
    {"silu", Unary::silu, "`x * sigmoid(x)`."},
    {"sigmoid", Unary::sigmoid, "`1 / (1 + exp(-x))`.", "Sigmoid"},
    {"tanh", Unary::tanh, "The hyperbolic tangent.", "Tanh"},
    {"softplus", Unary::softplus, "`log(1 + exp(x))`.", "Softplus"},
    {"softsign", Unary::softsign, "`x / (1 + abs(x))`.", "Softsign"},
    {"relu6", Unary::relu6, "`x`, limited to the range from 0 to 6."},
    {"hardsigmoid", Unary::hardsigmoid, "`relu6(x + 3) / 6`."},
    {"hardswish", Unary::hardswish, "`x * hardsigmoid(x)`.", "HardSwish"},
    {"erf", Unary::erf, "The error function.", "Erf"},
    {"exp", Unary::exp, "e to the power `x`.", "Exp"},
    {"log", Unary::log, "The natural logarithm.", "Log"},
    {"sqrt", Unary::sqrt, "The square root.", "Sqrt"},
    {"abs", Unary::abs, "The absolute value.", "Abs"},
    {"neg", Unary::negative, "`-x`.", "Neg"},
});

// No layer takes these as its `activation`.
constexpr auto kOtherFunctions = std::to_array<Function>({
    {"sin", Unary::sin, "The sine of an angle in radians, however large.", "Sin"},
    {"cos", Unary::cos, "The cosine of an angle in radians, however large.", "Cos"},
    {"tan", Unary::tan, "The tangent of an angle in radians, however large.", "Tan"},
    {"asin", Unary::asin, "The inverse sine, from `-pi / 2` to `pi / 2`.", "Asin"},
    {"acos", Unary::acos, "The inverse cosine, from 0 to pi.", "Acos"},
    {"atan", Unary::atan, "The inverse tangent, from `-pi / 2` to `pi / 2`.", "Atan"},
    {"sinh", Unary::sinh, "The hyperbolic sine.", "Sinh"},
    {"cosh", Unary::cosh, "The hyperbolic cosine.", "Cosh"},
    {"asinh", Unary::asinh, "The inverse hyperbolic sine.", "Asinh"},
    {"acosh", Unary::acosh, "The inverse hyperbolic cosine.", "Acosh"},
    {"atanh", Unary::atanh, "The inverse hyperbolic tangent.", "Atanh"},
    {"floor", Unary::floor, "The largest whole number that is not above `x`.", "Floor"},
    {"ceil", Unary::ceil, "The smallest whole number that is not below `x`.", "Ceil"},
    {"round", Unary::round, "The nearest whole number. A half goes to the even one.", "Round"},
});

// What the compiler makes of the spelled-out formula. See graph/patterns.cpp.
constexpr Function kGeluTanh{"gelu_tanh", Unary::gelu_tanh};

Activation configured(const Function& function, const Attributes& attributes) {
  if (function.alpha_name.empty()) return {function.kind};
  return {function.kind, static_cast<float>(attributes.number(function.alpha_name))};
}

Op function_op(const Function& function) {
  Op op{.name = function.name,
        .doc = function.doc,
        .inputs = {{"x"}},
        .onnx = function.onnx,
        .elementwise = true,
        .infer = same_floats};
  if (!function.alpha_name.empty()) {
    op.attributes = {{function.alpha_name, AttributeType::number, function.alpha}};
  }
  op.formula = [&function](const Operands& op) {
    return Formula{Operation::of(configured(function, op.attributes()))};
  };
  op.gradient = [&function](Backprop& op) {
    const Term dy = op.output_gradient();
    if (function.kind == Unary::negative) return op.give(0, -dy);
    const Term saved = slope_uses_output(function.kind) ? op.output() : op.input(0);
    op.give(0,
            emit("activation_gradient", {saved, dy}, pack(configured(function, op.attributes()))));
  };
  return op;
}

Formula gradient_formula(const Operands& op) {
  return {Operation::of(unpack_activation(op.attributes()), Operation::Kind::gradient)};
}

}  // namespace

AttributeSpec activation_attribute() {
  AttributeSpec spec =
      optional_attribute("activation", AttributeType::string, "The op to apply to the result.");
  for (const Function& function : kFunctions) spec.choices.push_back(function.name);
  return spec;
}

// That is what relu's gradient does.
Term keep_where(Term mask, Term x) {
  return emit("activation_gradient", {mask, x}, pack({Unary::relu}));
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
  for (const Function& function : kOtherFunctions) table.push_back(function_op(function));
  table.push_back(function_op(kGeluTanh));
  table.back().internal = true;
  table.push_back({.name = "activation_gradient",
                   .inputs = {{"saved"}, {"dy"}},
                   .attributes = with_activation({}),
                   .internal = true,
                   .infer = shaped_like_second,
                   .formula = gradient_formula});
}

}  // namespace hr::ops
