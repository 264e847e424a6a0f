// The fused primitive for one direction of one recurrent layer, and its gradient.
#include "graph/ops/recurrence.hpp"

#include "graph/ops/families.hpp"
#include "graph/ops/quantization.hpp"

namespace hr::ops {
namespace {

// The inputs of both primitives. The gradient's outputs are those up to kLengths, in this order.
enum Input : uint8_t {
  kX,
  kWeightIh,
  kWeightHh,
  kBiasIh,
  kBiasHh,
  kH0,
  kC0,
  kLengths,
  kSaved,
  kDy,
  kDh,
  kDc
};
enum Output : uint8_t { kY, kH, kC, kKept };

// What stands for an output that is not wanted.
const ValueType& nothing() {
  static const ValueType empty{DType::float32, {0}};
  return empty;
}

Recurrence sizes_of(const Operands& op) {
  const Shape x = op.shape(kX);
  const bool batch_first = op.attributes().flag("batch_first");
  return {.cell = static_cast<Cell>(op.attributes().integer("cell")),
          .reverse = op.attributes().flag("reverse"),
          .batch_first = batch_first,
          .batch = x[batch_first ? 0 : 1],
          .steps = x[batch_first ? 1 : 0],
          .features = x[2],
          .hidden = op.shape(kWeightHh)[1]};
}

Recurrence with_inputs(Recurrence layer, const Frame& frame) {
  layer.x = frame.in(kX);
  layer.weight_ih = frame.in(kWeightIh);
  layer.weight_hh = frame.in(kWeightHh);
  layer.bias_ih = frame.in(kBiasIh);
  layer.bias_hh = frame.in(kBiasHh);
  layer.h0 = frame.in(kH0);
  layer.c0 = frame.in(kC0);
  return with_lengths(layer, frame, kLengths);
}

ValueTypes infer_forward(const Operands& op) {
  const Recurrence layer = sizes_of(op);
  const auto per_step = [&](int64_t width) {
    return ValueType{DType::float32, op.shape(kX).axes(0, 2).followed_by({width})};
  };
  const ValueType state{DType::float32, {layer.batch, layer.hidden}};
  return {per_step(layer.hidden), state, layer.cell == Cell::lstm ? state : nothing(),
          op.attributes().flag("save") ? per_step(saved_per_step(layer.cell, layer.hidden))
                                       : nothing()};
}

// Of multiplying each step's input or state by one of the weights. SequenceMask counts too.
double product_operations(const Operands& op, Input weight) {
  const auto rows = static_cast<double>(op.shape(kX).axes(0, 2).count());
  return 2 * rows * static_cast<double>(op.shape(weight).count());
}

std::optional<WeightUse> weight_use(const Operands& op, int input) {
  if (input != kWeightIh && input != kWeightHh) return std::nullopt;
  return WeightUse{.layout = PanelLayout{.sections = gate_count(sizes_of(op).cell)}};
}

Launch bind_forward(Binder& op) {
  std::map<int, QuantizedInput> quantized;
  for (const auto& [input, weights] : op.node().quantized) quantized.try_emplace(input, op, input);
  Work& work = op.binding.work;
  work = {quantized.empty() ? "fused" : "fused+" + work.algorithm,
          product_operations(op, kWeightIh) + product_operations(op, kWeightHh)};
  return
      [sizes = sizes_of(op), save = op.attributes().flag("save"), quantized](const Frame& frame) {
        Recurrence layer = with_inputs(sizes, frame);
        std::array<QuantizedOperand, kWeightHh + 1> operands;
        for (const auto& [input, weights] : quantized) {
          operands[input] = weights.in(frame);
          (input == kWeightIh ? layer.quantized_ih : layer.quantized_hh) = &operands[input];
        }
        const RecurrenceResults results{frame.out(kY), frame.out(kH),
                                        layer.cell == Cell::lstm ? frame.out(kC) : nullptr,
                                        save ? frame.out(kKept) : nullptr};
        kernel::recurrence(frame, layer, results);
      };
}

void gradient(Backprop& op) {
  Terms inputs;
  int64_t wanted = 0;
  for (int input = 0; input < kSaved; ++input) {
    inputs.push_back(op.input(input));
    if (op.wants(input)) wanted |= 1 << input;
  }
  inputs.insert(inputs.end(), {op.output(kKept), op.output_gradient(kY), op.output_gradient(kH),
                               op.output_gradient(kC)});
  Attributes attributes = op.attributes();
  attributes.set("wanted", wanted);
  const Terms gradients = emit_all("recurrence_gradient", inputs, attributes);
  for (int input = 0; input < kLengths; ++input) op.give(input, gradients[input]);
}

ValueTypes infer_backward(const Operands& op) {
  ValueTypes types;
  for (int input = 0; input < kLengths; ++input) {
    types.push_back((op.attributes().integer("wanted") >> input & 1) != 0 ? op.type(input)
                                                                          : nothing());
  }
  return types;
}

Launch bind_backward(Binder& op) {
  const int64_t wanted = op.attributes().integer("wanted");
  const auto products = [&](Input input) { return static_cast<double>(wanted >> input & 1); };
  op.binding.work = {"fused",
                     (products(kX) + products(kWeightIh)) * product_operations(op, kWeightIh) +
                         (1 + products(kWeightHh)) * product_operations(op, kWeightHh)};
  return [layer = sizes_of(op), wanted](const Frame& frame) {
    const auto out = [&](Input input) {
      return (wanted >> input & 1) != 0 ? frame.out(input) : nullptr;
    };
    const RecurrenceGradients gradients{.saved = frame.in(kSaved),
                                        .dy = frame.in(kDy),
                                        .dh = frame.in(kDh),
                                        .dc = frame.in(kDc),
                                        .dx = out(kX),
                                        .dweight_ih = out(kWeightIh),
                                        .dweight_hh = out(kWeightHh),
                                        .dbias_ih = out(kBiasIh),
                                        .dbias_hh = out(kBiasHh),
                                        .dh0 = out(kH0),
                                        .dc0 = out(kC0)};
    kernel::recurrence_gradient(frame, with_inputs(layer, frame), gradients);
  };
}

}  // namespace

SweepResults fused_sweep(const Sweep& sweep) {
  const Terms results = emit_all("recurrence",
                                 {sweep.x, sweep.weight_ih, sweep.weight_hh, sweep.bias_ih,
                                  sweep.bias_hh, sweep.h0, sweep.c0, sweep.lengths},
                                 {{"cell", static_cast<int64_t>(sweep.cell)},
                                  {"reverse", sweep.reverse},
                                  {"batch_first", sweep.batch_first},
                                  {"save", emitter_of(sweep.x).differentiating()}});
  return {results[kY], results[kH], sweep.cell == Cell::lstm ? results[kC] : Term()};
}

void add_recurrence(Table& table) {
  using enum AttributeType;
  Op op{.name = "recurrence",
        .inputs = {{"x"},
                   {"weight_ih"},
                   {"weight_hh"},
                   {"bias_ih", kOptional},
                   {"bias_hh", kOptional},
                   {"h0", kOptional},
                   {"c0", kOptional},
                   {"lengths", kOptional}},
        .attributes = {{"cell", integer},
                       {"reverse", boolean},
                       {"batch_first", boolean},
                       {"save", boolean}},
        .internal = true,
        .infer = infer_forward,
        .bind = bind_forward,
        .weight_use = weight_use,
        .gradient = gradient};
  table.push_back(op);
  op.inputs.insert(op.inputs.end(),
                   {{"saved"}, {"dy", kOptional}, {"dh", kOptional}, {"dc", kOptional}});
  op.attributes.push_back({"wanted", integer});
  table.push_back({.name = "recurrence_gradient",
                   .inputs = op.inputs,
                   .attributes = op.attributes,
                   .internal = true,
                   .infer = infer_backward,
                   .bind = bind_backward});
}

}  // namespace hr::ops
