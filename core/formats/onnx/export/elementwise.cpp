// Activations, arithmetic and reductions.
#include <cmath>

#include "formats/onnx/export/node_export.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

struct Twin {
  std::string_view op;
  std::string_view onnx_op;
};

constexpr auto kPairFunctions = std::to_array<Twin>({{"add", "Add"},
                                                     {"sub", "Sub"},
                                                     {"mul", "Mul"},
                                                     {"div", "Div"},
                                                     {"pow", "Pow"},
                                                     {"maximum", "Max"},
                                                     {"minimum", "Min"},
                                                     {"matmul", "MatMul"},
                                                     {"equal", "Equal"},
                                                     {"less", "Less"},
                                                     {"less_equal", "LessOrEqual"},
                                                     {"greater", "Greater"},
                                                     {"greater_equal", "GreaterOrEqual"}});

constexpr auto kReductions = std::to_array<Twin>({{"sum", "ReduceSum"},
                                                  {"mean", "ReduceMean"},
                                                  {"prod", "ReduceProd"},
                                                  {"max", "ReduceMax"},
                                                  {"min", "ReduceMin"}});

// `settings` are the attributes of the op `function`.
Ref activate(NodeExport& op, std::string_view function, const Attributes& settings, Ref x) {
  if (function == "leaky_relu")
    return op.add("LeakyRelu", {x}, {{"alpha", settings.number("negative_slope")}});
  if (function == "elu") return op.add("Elu", {x}, {{"alpha", settings.number("alpha")}});
  if (function == "silu") return op.add("Mul", {x, op.add("Sigmoid", {x})});
  if (function == "relu6") return op.add("Clip", {x, op.scalar(0), op.scalar(6)});
  if (function == "hardsigmoid")
    return op.add("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
  if (function == "gelu") {
    op.state().document.require_opset(20);
    return op.add("Gelu", {x});
  }
  const std::string_view twin = find_op(function).onnx;
  if (twin.empty()) fail(Code::internal, quote(function), " has no form in ONNX");
  return op.add(twin, {x});
}

Refs activation(NodeExport& op) {
  return {activate(op, op.node().op->name, op.attributes(), op.input(0))};
}

// ONNX leaves a division by zero undefined.
Refs trunc_divide(NodeExport& op) {
  const Ref zero = op.scalar(0, op.dtype(1));
  const Ref by_zero = op.add("Equal", {op.input(1), zero});
  const Ref divisor = op.add("Where", {by_zero, op.scalar(1, op.dtype(1)), op.input(1)});
  return {op.add("Where", {by_zero, zero, op.add("Div", {op.input(0), divisor})})};
}

// ONNX Runtime takes the remainder of integers in floats, which is not exact for large ones.
Refs truncated_remainder(NodeExport& op) {
  if (op.dtype(0) == DType::float32)
    return {op.add("Mod", {op.input(0), op.input(1)}, {{"fmod", 1}})};
  return {op.add("Sub", {op.input(0), op.add("Mul", {trunc_divide(op).front(), op.input(1)})})};
}

Exporter bitwise(std::string_view of_bools, std::string_view of_integers) {
  return [=](NodeExport& op) -> Refs {
    const Refs inputs = op.has(1) ? Refs{op.input(0), op.input(1)} : Refs{op.input(0)};
    return {op.add(op.dtype(0) == DType::boolean ? of_bools : of_integers, inputs)};
  };
}

Refs clip(NodeExport& op) {
  const auto is_scalar = [&](int bound) { return !op.has(bound) || op.rank(bound) == 0; };
  if (op.dtype(0) == DType::float32 && is_scalar(1) && is_scalar(2)) {
    // A bound that is left out would be the largest finite number.
    const auto bound = [&](int input, double absent) {
      return op.has(input) ? op.input(input) : op.scalar(absent);
    };
    return {op.add("Clip", {op.input(0), bound(1, -HUGE_VAL), bound(2, HUGE_VAL)})};
  }
  const Ref raised = op.has(1) ? op.add("Max", {op.input(0), op.input(1)}) : op.input(0);
  return {op.has(2) ? op.add("Min", {raised, op.input(2)}) : raised};
}

// ONNX Runtime does not choose between bools.
Refs where(NodeExport& op) {
  if (op.dtype(1) != DType::boolean)
    return {op.add("Where", {op.input(0), op.input(1), op.input(2)})};
  return {op.add("Or", {op.add("And", {op.input(0), op.input(1)}),
                        op.add("And", {op.add("Not", {op.input(0)}), op.input(2)})})};
}

// Input 0 in a dtype whose order every opset knows.
Ref ordered(NodeExport& op) {
  return size_of(op.dtype(0)) == 1 ? op.cast(op.input(0), DType::int32) : op.input(0);
}

Refs reduce(NodeExport& op, std::string_view onnx_op) {
  const Attributes& attributes = op.attributes();
  const DType dtype = op.state().graph.types()[op.node().outputs[0]].dtype;
  const Ref x = dtype == op.dtype(0) ? ordered(op) : op.cast(op.input(0), dtype);
  const auto result = [&](Ref y) -> Refs { return {size_of(dtype) == 1 ? op.cast(y, dtype) : y}; };
  Ref axes;
  if (attributes.has("axis")) {
    Integers given = attributes.integers("axis");
    if (given.empty()) return result(x);
    for (int64_t& axis : given) axis = normalize_axis(axis, op.rank(0));
    axes = op.integers(given);
  }
  return result(op.add(onnx_op, {x, axes}, {{"keepdims", attributes.integer("keepdims")}}));
}

Exporter position_of_extreme(std::string_view onnx_op) {
  return [onnx_op](NodeExport& op) -> Refs {
    return {op.add(onnx_op, {ordered(op)},
                   {{"axis", op.axis("axis", op.rank(0))},
                    {"keepdims", op.attributes().integer("keepdims")}})};
  };
}

Refs dropout(NodeExport& op) {
  const double p = op.attributes().number("p");
  if (static_cast<float>(p) == 1) return {op.input(0)};  // ONNX's ratio is below 1.
  return {op.add("Dropout", {op.input(0), op.scalar(p)})};
}

}  // namespace

Ref NodeExport::activated(Ref x) {
  if (!attributes().has("activation")) return x;
  const Op& function = find_op(attributes().text("activation"));
  return activate(*this, function.name, Attributes().completed(function.attributes), x);
}

void add_elementwise_exporters(Exporters& table) {
  for (const Op& op : all_ops()) {
    if (!op.onnx.empty()) table[op.name] = activation;
  }
  for (const char* op : {"elu", "gelu", "hardsigmoid", "leaky_relu", "relu6", "silu"})
    table[op] = activation;
  for (const Twin& twin : kPairFunctions) {
    table[twin.op] = [&twin](NodeExport& op) -> Refs {
      return {op.add(twin.onnx_op, {op.input(0), op.input(1)})};
    };
  }
  for (const Twin& twin : kReductions) {
    table[twin.op] = [&twin](NodeExport& op) { return reduce(op, twin.onnx_op); };
  }
  table["trunc_divide"] = trunc_divide;
  table["clip"] = clip;
  table["where"] = where;
  table["fmod"] = truncated_remainder;
  table["bitwise_and"] = bitwise("And", "BitwiseAnd");
  table["bitwise_or"] = bitwise("Or", "BitwiseOr");
  table["bitwise_xor"] = bitwise("Xor", "BitwiseXor");
  table["bitwise_not"] = bitwise("Not", "BitwiseNot");
  table["argmax"] = position_of_extreme("ArgMax");
  table["argmin"] = position_of_extreme("ArgMin");
  table["dropout"] = dropout;
  table["detach"] = [](NodeExport& op) -> Refs { return {op.input(0)}; };
  table["cast"] = [](NodeExport& op) -> Refs {
    return {op.cast(op.input(0), dtype_from_name(op.attributes().text("dtype")))};
  };
}

}  // namespace hr::onnx
