// Functions of one element.
#include <algorithm>

#include "graph/ops/families.hpp"
#include "kernels/formulas.hpp"

namespace hr::ops {
namespace {

struct Function {
  std::string_view name;
  Unary kind;
  std::string_view alpha_name;  // Of its one attribute, if it has one.
  double alpha = 0;
};

constexpr auto kFunctions = std::to_array<Function>({
    {"relu", Unary::relu},
    {"leaky_relu", Unary::leaky_relu, "negative_slope", 0.01},
    {"elu", Unary::elu, "alpha", 1},
    {"gelu", Unary::gelu},
    {"silu", Unary::silu},
    {"sigmoid", Unary::sigmoid},
    {"tanh", Unary::tanh},
    {"softplus", Unary::softplus},
    {"relu6", Unary::relu6},
    {"hardsigmoid", Unary::hardsigmoid},
    {"hardswish", Unary::hardswish},
    {"erf", Unary::erf},
    {"exp", Unary::exp},
    {"log", Unary::log},
    {"sqrt", Unary::sqrt},
    {"abs", Unary::abs},
    {"neg", Unary::negative},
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
  Op op{.name = function.name, .inputs = {{"x"}}, .elementwise = true, .infer = same_floats};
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

void require_activation(std::string_view name) {
  if (find_function(name) != nullptr) return;
  fail(Code::value, "there is no activation ", quote(name),
       "; there are: ", list_names(kFunctions));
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
