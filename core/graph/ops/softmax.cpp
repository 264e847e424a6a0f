#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"
#include "kernels/reductions.hpp"

namespace hr::ops {
namespace {

ValueTypes infer_softmax(const Operands& op) {
  const Shape shape = op.float_shape(0, 1);
  infer_lengths(op, 1, 0, shape, op.axis("axis", shape.rank()));
  return floats(shape);
}

Terms lower_softmax(const Lowering& op, bool logarithm) {
  const int axis = op.axis("axis", op.rank(0));
  return {emit("masked_softmax", {op.input(0), checked_lengths(op.input(1), op.input(0), axis)},
               {{"axis", axis}, {"logarithm", logarithm}})};
}

Softmax geometry(const Binder& op) {
  const Shape shape = op.shape(0);
  const int axis = op.axis("axis", shape.rank());
  return {.axis = around(shape, axis, axis + 1),
          .logarithm = op.attributes().flag("logarithm"),
          .outer_per_length = axis > 0 ? shape.axes(1, axis).count() : 1};
}

Launch bind_forward(const Binder& op) {
  return [softmax = geometry(op)](const Frame& frame) {
    kernel::softmax(frame, with_lengths(softmax, frame, 1), frame.in(0), frame.out());
  };
}

Launch bind_backward(const Binder& op) {
  return [softmax = geometry(op)](const Frame& frame) {
    kernel::softmax_gradient(frame, with_lengths(softmax, frame, 2), frame.in(0), frame.in(1),
                             frame.out());
  };
}

void gradient(Backprop& op) {
  op.give(0, emit("softmax_gradient", {op.output(), op.output_gradient(), op.input(1)},
                  op.attributes()));
}

}  // namespace

void add_softmax(Table& table) {
  const AttributeSpec axis{"axis", AttributeType::integer, -1};
  const AttributeSpec logarithm{"logarithm", AttributeType::boolean};
  table.push_back({.name = "softmax",
                   .doc = "`exp(x)`, scaled to sum to 1 along `axis`.\n"
                          "With `lengths`, of shape (batch,), axis 0 is the batch, and the "
                          "positions past each row's length are left out and get 0.",
                   .inputs = {{"x"}, {"lengths", kOptional}},
                   .attributes = {axis},
                   .order = "x, axis, *",
                   .infer = infer_softmax,
                   .lower = [](const Lowering& op) { return lower_softmax(op, false); }});
  table.push_back({.name = "log_softmax",
                   .doc = "The logarithm of the softmax along `axis`, computed without overflow.",
                   .inputs = {{"x"}},
                   .attributes = {axis},
                   .infer = infer_softmax,
                   .lower = [](const Lowering& op) { return lower_softmax(op, true); }});
  table.push_back({.name = "masked_softmax",
                   .inputs = {{"x"}, {"lengths", kOptional}},
                   .attributes = {axis, logarithm},
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_forward,
                   .gradient = gradient});
  table.push_back({.name = "softmax_gradient",
                   .inputs = {{"y"}, {"dy"}, {"lengths", kOptional}},
                   .attributes = {axis, logarithm},
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_backward});
}

}  // namespace hr::ops
