// Arithmetic, comparisons, logic and casts.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/onnx/import/rule.hpp"
#include "formats/onnx/import/stored_types.hpp"

namespace hr::onnx {
namespace {

// Max and the like take any number of inputs.
Term fold(const NodeImport& node, std::string_view op) {
  const Terms inputs = node.all_inputs();
  return std::accumulate(inputs.begin() + 1, inputs.end(), inputs.front(),
                         [&](Term a, Term b) { return arithmetic(op, a, b); });
}

Rule binary(std::string_view onnx_op, std::string_view op) {
  return {onnx_op, {}, [op](const NodeImport& node) -> Terms {
            return {arithmetic(op, node.input(0), node.input(1))};
          }};
}

// PyTorch exports a clamp on one side as Max or Min with a number. Only the gradient at a tie
// differs.
Rule extreme_rule(std::string_view onnx_op, bool largest) {
  const auto convert = [largest](const NodeImport& node) -> Terms {
    const Terms inputs = node.all_inputs();
    const Term bound = inputs.back();
    if (inputs.size() != 2 || bound.dtype() != DType::float32 || bound.rank() > 0 ||
        !is_fixed(bound)) {
      return {fold(node, largest ? "maximum" : "minimum")};
    }
    return {emit("clip", {inputs[0], largest ? bound : Term(), largest ? Term() : bound})};
  };
  return {onnx_op, {}, convert};
}

Rule bitwise(std::string_view onnx_op, std::string_view op) {
  return {onnx_op, {}, [op](const NodeImport& node) -> Terms {
            return {emit(op, {node.input(0), node.input(1)})};
          }};
}

Terms invert(const NodeImport& node) { return {emit("bitwise_not", {node.input(0)})}; }

Terms is_infinite(const NodeImport& node) {
  const Term x = node.input(0);
  const bool positive = node.flag("detect_positive", true);
  const bool negative = node.flag("detect_negative", true);
  if (positive && negative) return {emit("isinf", {x})};
  return {emit("equal", {x, x.scalar(positive ? HUGE_VAL : (negative ? -HUGE_VAL : NAN))})};
}

Terms mean_of_inputs(const NodeImport& node) {
  const Term sum = fold(node, "add");
  return {sum / sum.scalar(static_cast<double>(node.all_inputs().size()))};
}

// Whether x is a sum or a mean, but for up to `steps` factors and changes of shape.
bool is_total(Term x, int steps = 4) {
  constexpr auto kTotals = std::to_array<std::string_view>({"sum", "mean", "global_avg_pool"});
  constexpr auto kSteps = std::to_array<std::string_view>(
      {"mul", "div", "reshape", "dynamic_reshape", "squeeze", "unsqueeze"});
  const Node* node = builder_of(x).producer(x.id());
  if (node == nullptr) return false;
  if (std::ranges::count(kTotals, node->op->name) > 0) return true;
  return steps > 0 && std::ranges::count(kSteps, node->op->name) > 0 &&
         std::ranges::any_of(node->inputs,
                             [&](ValueId id) { return is_total({x.builder(), id}, steps - 1); });
}

// Exporters spell a norm or a standard deviation as the root of a total. PyTorch gives those the
// gradient 0 at 0, where a root's own slope is infinite. So there, x is replaced by a constant.
Term radicand(Term x) {
  if (!is_total(x)) return x;
  const Term zero = x.scalar(0);
  return emit("where", {emit("equal", {x, zero}), zero, x});
}

Terms square_root(const NodeImport& node) { return {emit("sqrt", {radicand(node.input(0))})}; }

// It is exact wherever the exponent is a whole number.
Term power_of_integers(Term x, Term exponent) {
  const Term whole = cast(exponent, DType::int64);
  const Term exact = cast(emit("pow", {cast(x, DType::int64), whole}), x.dtype());
  if (is_integer(exponent.dtype())) return exact;
  const Term rounded = cast(emit("pow", {cast(x, DType::float32), exponent}), x.dtype());
  return emit("where", {emit("equal", {cast(whole, DType::float32), exponent}), exact, rounded});
}

Terms power(const NodeImport& node) {
  const Term x = node.input(0);
  const Term exponent = node.input(1);
  if (is_integer(x.dtype())) return {power_of_integers(x, exponent)};
  if (is_integer(exponent.dtype())) return {emit("pow", {x, cast(exponent, DType::float32)})};
  const bool is_root = is_total(x) && is_fixed(exponent) && exponent.shape().count() == 1 &&
                       numbers_in(exponent).front() < 1;
  return {emit("pow", {is_root ? radicand(x) : x, exponent})};
}

Terms remainder(const NodeImport& node) {
  const Term a = node.input(0);
  const Term b = node.input(1);
  if (node.flag("fmod")) return {arithmetic("fmod", a, b)};
  if (is_integer(a.dtype())) return {modulo(a, b)};
  const Term rest = emit("fmod", {a, b});
  const Term zero = a.scalar(0);
  const Term sign = emit("where", {emit("less", {b, zero}), a.scalar(-1), a.scalar(1)});
  // Adding 0 turns -0 into 0, so that a zero too has the sign of b.
  const Term along_b = rest * sign + zero;
  return {emit("where", {emit("less", {along_b, zero}), rest + b, along_b * sign})};
}

Terms absolute(const NodeImport& node) {
  const Term x = node.input(0);
  if (x.dtype() == DType::uint8) return {x};
  return {is_integer(x.dtype()) ? arithmetic("maximum", x, -x) : emit("abs", {x})};
}

Terms sign(const NodeImport& node) {
  const Term x = node.input(0);
  // Zero and NaN stand for themselves, but have no slope.
  const Term itself = is_integer(x.dtype()) ? x : emit("detach", {x});
  const Term minus = emit("where", {arithmetic("less", x, x.scalar(0)), x.scalar(-1), itself});
  return {emit("where", {arithmetic("greater", x, x.scalar(0)), x.scalar(1), minus})};
}

bool is_number(Term bound, double number) {
  return bound && is_constant(bound) && bound.rank() == 0 && numbers_in(bound).front() == number;
}

Terms clip(const NodeImport& node) {
  Term x = node.input(0);
  const auto bound = [&](std::string_view attribute, size_t input) {
    return node.find(attribute) != nullptr ? x.scalar(node.at(attribute).number())
                                           : node.optional_input(input);
  };
  const Term low = bound("min", 1);
  const Term high = bound("max", 2);
  if (x.dtype() == DType::float32 && is_number(low, 0) && is_number(high, 6)) {
    return {emit("relu6", {x})};
  }
  if (x.dtype() != DType::uint8) return {emit("clip", {x, low, high})};
  if (low) x = arithmetic("maximum", x, low);
  return {high ? arithmetic("minimum", x, high) : x};
}

// An integer type that Headrace lacks wraps as it would, and is then held in a wider one.
Terms cast_to(const NodeImport& node) {
  const StoredType type = supported_stored_type(node.at("to").integer());
  const Term x = cast(node.input(0), type.dtype);
  if (type.narrow == nullptr || !is_integer(type.dtype)) return {x};
  const double range = std::ldexp(1.0, static_cast<int>(8 * type.size()));
  const auto low_bits = [&](Term y) { return emit("bitwise_and", {y, y.scalar(range - 1)}); };
  const bool is_signed = type.narrow->name.starts_with("int");
  const Term y = is_signed ? low_bits(x + range / 2) - range / 2 : low_bits(x);
  node.builder().set_element_type(y.id(), node.at("to").integer());
  return {y};
}

void check_cast(const NodeView& node, Features& lacking) {
  const int64_t to = node.at("to").integer();
  if (!stored_type_of(to)) lacking.push_back(concat("the element type ", element_type_name(to)));
}

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  using Node = const NodeImport&;
  // The last two attributes of a cast only concern 8-bit floats.
  rules.insert(rules.end(),
               {binary("Add", "add"),
                binary("Sub", "sub"),
                binary("Mul", "mul"),
                binary("Div", "div"),
                binary("Equal", "equal"),
                binary("Less", "less"),
                binary("LessOrEqual", "less_equal"),
                binary("Greater", "greater"),
                binary("GreaterOrEqual", "greater_equal"),
                bitwise("And", "bitwise_and"),
                bitwise("Or", "bitwise_or"),
                bitwise("Xor", "bitwise_xor"),
                bitwise("BitwiseAnd", "bitwise_and"),
                bitwise("BitwiseOr", "bitwise_or"),
                bitwise("BitwiseXor", "bitwise_xor"),
                {"BitwiseNot", {}, invert},
                {"IsInf", {"detect_negative", "detect_positive"}, is_infinite},
                {"Sum", {}, [](Node node) -> Terms { return {fold(node, "add")}; }},
                extreme_rule("Max", true),
                extreme_rule("Min", false),
                {"Mean", {}, mean_of_inputs},
                {"Pow", {}, power},
                {"Sqrt", {}, square_root},
                {"Mod", {"fmod"}, remainder},
                {"Abs", {}, absolute},
                {"Sign", {}, sign},
                {"Clip", {"min", "max"}, clip},
                {"Neg", {}, [](Node node) -> Terms { return {-node.input(0)}; }},
                {"Reciprocal",
                 {},
                 [](Node node) -> Terms { return {node.input(0).scalar(1) / node.input(0)}; }},
                {"Not", {}, invert},
                {"Where",
                 {},
                 [](Node node) -> Terms {
                   return {emit("where", {node.input(0), node.input(1), node.input(2)})};
                 }},
                {"Cast", {"to", "saturate", "round_mode"}, cast_to, check_cast},
                {"CastLike", {"saturate", "round_mode"}, [](Node node) -> Terms {
                   return {cast(node.input(0), node.input(1).dtype())};
                 }}});
}

}  // namespace hr::onnx
