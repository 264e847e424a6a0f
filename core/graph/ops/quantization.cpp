// Rounding activations to a grid, and reading quantized weights.
#include "graph/ops/quantization.hpp"

namespace hr::ops {
namespace {

constexpr int kScale = 1, kZeroPoint = 2;

IntegerGrid range_of(const Attributes& attributes) {
  return {.lowest = static_cast<float>(attributes.integer("quant_min")),
          .highest = static_cast<float>(attributes.integer("quant_max"))};
}

ValueTypes infer_fake_quantize(const Operands& op) {
  for (const int input : {kScale, kZeroPoint}) {
    if (op.float_shape(input).rank() > 0)
      fail(Code::shape, op.describe(input), " must be one number, without axes");
  }
  const int64_t lowest = op.attributes().integer("quant_min");
  const int64_t highest = op.attributes().integer("quant_max");
  if (lowest < -65536 || lowest >= highest || highest > 65536) {
    fail(Code::value, "quant_min must be below quant_max, and both within 65536 of 0, not ", lowest,
         " and ", highest);
  }
  return same_floats(op);
}

Terms lower_fake_quantize(const Lowering& op) {
  const IntegerGrid range = range_of(op.attributes());
  const Term scale = op.input(kScale);
  const Term lowest = scale.scalar(range.lowest);
  const Term highest = scale.scalar(range.highest);
  const Term zero = emit("round", {emit("clip", {op.input(kZeroPoint), lowest, highest})});
  const Term steps = emit("clip", {op.input(0) / scale, lowest - zero, highest - zero});
  return {emit("round", {steps}) * scale};
}

Launch bind_fake_quantize(const Binder& op) {
  return [range = range_of(op.attributes()), count = op.shape(0).count()](const Frame& frame) {
    kernel::fake_quantize(frame,
                          {frame.in(kScale), frame.in(kZeroPoint), range.lowest, range.highest},
                          frame.in(0), frame.out(), count);
  };
}

Launch bind_widen(const Binder& op) {
  return [weights = op.node().quantized.at(0)](const Frame& frame) {
    const Tensor values = widened(*weights);
    std::copy_n(values.data<float>(), values.count(), frame.out().as<float>());
  };
}

}  // namespace

QuantizedInput::QuantizedInput(Binder& op, int input) {
  const QuantizedTensor& weights = *op.node().quantized.at(input);
  if (op.attributes().has("quant_min")) {
    operand_.grid = range_of(op.attributes());
    grid_input_ = op.count() - 2;
  }
  if (!weights.panels) fail(Code::internal, "a product's quantized weights are not packed");
  weights_ = weights.panels->view;
  if (op.attributes().has("channels")) {
    const Integers& band = op.attributes().integers("channels");
    weights_ = band_of(weights_, band[0], band[1]);
  }
  operand_.integers = suits_integers(weights) && (weights.dynamic || grid_input_ >= 0);
  KernelContext context(op.backend());
  op.binding.work.algorithm =
      operand_.integers ? kernel::integer_instructions(context).name : "widened";
}

QuantizedOperand QuantizedInput::in(const Frame& frame) const {
  QuantizedOperand operand = operand_;
  operand.weights = &weights_;
  if (grid_input_ < 0) return operand;
  operand.grid.scale = frame.in(grid_input_);
  operand.grid.zero_point = frame.in(grid_input_ + 1);
  return operand;
}

bool suits_integers(const QuantizedTensor& weights) {
  return weights.encoding == Encoding::int8 && weights.panels && weights.panels->view.groups == 1 &&
         weights.panels->view.depth <= kDeepestIntegerProduct;
}

bool take_grid(Node& step, const Node& rounding) {
  if (rounding.op != &find_op("fake_quantize")) return false;
  const IntegerGrid range = range_of(rounding.attributes);
  if (range.highest - range.lowest > UINT8_MAX) return false;
  for (const auto& [name, value] : rounding.attributes.entries()) step.attributes.set(name, value);
  step.inputs.insert(step.inputs.end(), {rounding.inputs[kScale], rounding.inputs[kZeroPoint]});
  return true;
}

void add_quantization(Table& table) {
  using enum AttributeType;
  table.push_back(
      {.name = "fake_quantize",
       .doc =
           "`x`, rounded to the nearest `(q - zero_point) * scale` for an integer `q` from "
           "`quant_min` to `quant_max`.\n"
           "The result is float32, and ties go to even. As with `round`, the gradient for `x` is "
           "zero. The CPU multiplies it by int8 weights as integers. See "
           "[Quantization](../guides/quantization.md#quantized-onnx-files).",
       .inputs = {{"x"},
                  {"scale", kRequired, "One number.", InputSpec::Literal::number},
                  {"zero_point", kRequired, "One number, which is rounded to such an integer.",
                   InputSpec::Literal::number}},
       .attributes = {{"quant_min", integer, 0}, {"quant_max", integer, 255}},
       .elementwise = true,
       .infer = infer_fake_quantize,
       .lower = lower_fake_quantize,
       .bind = bind_fake_quantize,
       .kernel = &kernel::fake_quantize});
  table.push_back({.name = "widen",
                   .inputs = {{"weights"}},
                   .internal = true,
                   .infer = same_type,
                   .bind = bind_widen});
}

}  // namespace hr::ops
