// Functions of two elements, with numpy's broadcasting, and conversion between dtypes.
#include "graph/ops/families.hpp"
#include "graph/ops/walks.hpp"

namespace hr::ops {
namespace {

// The gradients of a and b before the broadcast axes are summed away.
using Slopes = std::array<Term, 2> (*)(Term dy, Term a, Term b, Term y);

struct Function {
  std::string_view name;
  Binary kind;
  bool takes_integers;
  Slopes slopes;  // Null for the internal masks.
};

std::array<Term, 2> power_slopes(Term dy, Term a, Term b, Term y) {
  // Adding the masks turns 0 * infinity into the limit 0, at b = 0 and at a = 0.
  const Term zero = a.scalar(0);
  const Term exponent = b - a.scalar(1) + emit("equal", {b, zero});
  return {dy * b * emit("pow", {a, exponent}),
          dy * y * emit("log", {a + emit("equal", {a, zero})})};
}

constexpr auto kFunctions = std::to_array<Function>({
    {"add", Binary::add, true, [](Term dy, Term, Term, Term) { return std::array{dy, dy}; }},
    {"sub", Binary::subtract, true, [](Term dy, Term, Term, Term) { return std::array{dy, -dy}; }},
    {"mul", Binary::multiply, true,
     [](Term dy, Term a, Term b, Term) { return std::array{dy * b, dy * a}; }},
    {"div", Binary::divide, false,
     [](Term dy, Term, Term b, Term y) {
       const Term da = dy / b;
       return std::array{da, -(da * y)};
     }},
    {"pow", Binary::power, false, power_slopes},
    {"maximum", Binary::maximum, true,
     [](Term dy, Term a, Term b, Term) {
       return std::array{dy * emit("step", {a, b}), dy * emit("step", {b, a})};
     }},
    {"minimum", Binary::minimum, true,
     [](Term dy, Term a, Term b, Term) {
       return std::array{dy * emit("step", {b, a}), dy * emit("step", {a, b})};
     }},
    {"equal", Binary::equal, false, nullptr},
    {"step", Binary::step, false, nullptr},
});

ValueTypes infer_function(const Function& function, const Operands& op) {
  op.require_same_dtype(0, 1);
  const DType dtype = op.dtype(0);
  if (!function.takes_integers || (dtype != DType::int64 && dtype != DType::int32))
    op.float_shape(0);
  const std::optional<Shape> shape = broadcast(op.shape(0), op.shape(1));
  if (!shape) fail(Code::shape, op.describe(0), " and ", op.describe(1), " do not broadcast");
  return {{dtype, *shape}};
}

Launch bind_function(Binary kind, const Binder& op) {
  const Shape shape = op.output_shape();
  const Walk walk = make_walk(shape, broadcast_strides(op.shape(0), shape),
                              broadcast_strides(op.shape(1), shape));
  return [kind, walk, dtype = op.dtype(0)](const Frame& frame) {
    frame.kernels().binary(kind, dtype, walk, frame.in<void>(0), frame.in<void>(1),
                           frame.out<void>());
  };
}

Op function_op(const Function& function) {
  Op op{.name = function.name,
        .inputs = {{"a"}, {"b"}},
        .internal = function.slopes == nullptr,
        .elementwise = true,
        .infer = [&function](const Operands& op) { return infer_function(function, op); },
        .bind = [&function](Binder& op) { return bind_function(function.kind, op); }};
  if (op.internal) return op;
  op.gradient = [&function](Backprop& op) {
    const auto slopes =
        function.slopes(op.output_gradient(), op.input(0), op.input(1), op.output());
    for (const int input : {0, 1}) op.give(input, sum_to(slopes[input], op.input(input)));
  };
  return op;
}

ValueTypes infer_cast(const Operands& op) {
  return {{dtype_from_name(op.attributes().text("dtype")), op.shape(0)}};
}

Terms lower_cast(const Lowering& op) {
  if (dtype_from_name(op.attributes().text("dtype")) == op.dtype(0)) return {op.input(0)};
  return {emit("convert", {op.input(0)}, op.attributes())};
}

Launch bind_convert(const Binder& op) {
  return [from = op.dtype(0), to = dtype_from_name(op.attributes().text("dtype")),
          count = op.shape(0).count(),
          scale = static_cast<float>(op.attributes().number("scale"))](const Frame& frame) {
    frame.kernels().convert(from, frame.in<void>(0), to, frame.out<void>(), count, scale);
  };
}

// Fusion, which alone sets the scale, comes after differentiation.
void convert_gradient(Backprop& op) {
  op.give(0, emit("cast", {op.output_gradient()}, {{"dtype", to_string(op.dtype(0))}}));
}

}  // namespace

void add_arithmetic(Table& table) {
  for (const Function& function : kFunctions) table.push_back(function_op(function));
  table.push_back({.name = "cast",
                   .inputs = {{"x"}},
                   .attributes = {{"dtype", AttributeType::string}},
                   .infer = infer_cast,
                   .lower = lower_cast});
  table.push_back(
      {.name = "convert",
       .inputs = {{"x"}},
       .attributes = {{"dtype", AttributeType::string}, {"scale", AttributeType::number, 1.0}},
       .internal = true,
       .infer = infer_cast,
       .bind = bind_convert,
       .gradient = convert_gradient});
}

}  // namespace hr::ops
