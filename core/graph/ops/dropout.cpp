#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

ValueTypes infer_dropout(const Operands& op) {
  require_probability(op.attributes(), "p");
  return same_floats(op);
}

Terms lower_dropout(const Lowering& op) {
  return {drop_out(op, op.input(0), op.attributes().number("p"))};
}

Launch bind_mask(Binder& op) {
  op.binding.random = true;
  op.binding.narrowable = {.inputs = Narrowable::at({0}), .outputs = Narrowable::at({0})};
  return [count = op.shape(0).count(), p = static_cast<float>(op.attributes().number("p")),
          stream = op.attributes().integer("stream")](const Frame& frame) {
    kernel::dropout(frame, frame.in(0), frame.out(), count, p, frame.random_key(), stream);
  };
}

// The mask is drawn again instead of being stored.
void mask_gradient(Backprop& op) {
  op.give(0, emit("random_mask", {op.output_gradient()}, op.attributes()));
}

}  // namespace

Term drop_out(const Lowering& op, Term x, double p, int64_t use) {
  if (!op.emitter().training() || p == 0) return x;
  return emit("random_mask", {x}, {{"p", p}, {"stream", op.random_stream(use)}});
}

void add_dropout(Table& table) {
  table.push_back(
      {.name = "dropout",
       .doc =
           "In training, zeroes elements with probability `p` and scales the rest by `1 / (1 - "
           "p)`.\n"
           "It acts only in training steps, and in gradients that are asked for with `training`.",
       .inputs = {{"x"}},
       .attributes = {{"p", AttributeType::number, 0.5}},
       .traits = {Trait::random},
       .infer = infer_dropout,
       .lower = lower_dropout});
  table.push_back({.name = "random_mask",
                   .inputs = {{"x"}},
                   .attributes = {{"p", AttributeType::number}, {"stream", AttributeType::integer}},
                   .internal = true,
                   .elementwise = true,
                   .traits = {Trait::random},
                   .infer = same_floats,
                   .bind = bind_mask,
                   .gradient = mask_gradient});
}

}  // namespace hr::ops
