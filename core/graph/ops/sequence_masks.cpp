// What ops that take `lengths` are built from.
#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

Launch bind_check(Binder& op) {
  op.binding.views = {{contiguous_strides(op.shape(0))}};
  return [batch = op.shape(0)[0], steps = op.shape(1)[op.axis("axis", op.rank(1))],
          site = op.add_fault_site("length")](const Frame& frame) {
    kernel::check_lengths(frame, frame.in(0), batch, steps, frame.sink(site));
  };
}

Launch bind_zero(const Binder& op) {
  return [padding = mask_of(op.shape(0), op.axis("axis", op.rank(0))),
          count = op.shape(0).count()](const Frame& frame) {
    kernel::zero_padding(frame, with_lengths(padding, frame, 1), frame.in(0), frame.out(), count);
  };
}

void zero_gradient(Backprop& op) {
  op.give(0, emit("zero_padding", {op.output_gradient(), op.input(1)}, op.attributes()));
}

Launch bind_count(const Binder& op) {
  return [padding = mask_of(op.shape(0)), batch = op.shape(0)[0]](const Frame& frame) {
    kernel::count_valid(frame, with_lengths(padding, frame, 1), batch, frame.out());
  };
}

}  // namespace

void infer_lengths(const Operands& op, int lengths, int subject, const Shape& shape,
                   int steps_axis) {
  if (!op.has(lengths)) return;
  op.require_integers(lengths);
  if (steps_axis == 0 || steps_axis >= shape.rank()) {
    fail(Code::shape, "with lengths, ", op.describe(subject),
         " needs the batch on its first axis and the steps on another");
  }
  if (!unify(op.shape(lengths), {shape[0]})) {
    fail(Code::shape, op.describe(lengths), " must have one entry for each sequence in ",
         op.describe(subject));
  }
}

Term checked_lengths(Term lengths, Term subject, int steps_axis) {
  if (!lengths) return lengths;
  return emit("check_lengths", {cast(lengths, DType::int64), subject}, {{"axis", steps_axis}});
}

SequenceMask mask_of(const Shape& shape, int steps_axis) {
  if (shape.rank() < 2) return {};
  return {.steps = shape[steps_axis],
          .per_step = shape.axes(steps_axis + 1, shape.rank()).count(),
          .per_length = shape.axes(1, steps_axis).count()};
}

Term without_padding(Term x, Term lengths, int steps_axis) {
  return lengths ? emit("zero_padding", {x, lengths}, {{"axis", steps_axis}}) : x;
}

void add_sequence_masks(Table& table) {
  table.push_back({.name = "check_lengths",
                   .inputs = {{"lengths"}, {"x", kShapeOnly}},
                   .attributes = {{"axis", AttributeType::integer}},
                   .internal = true,
                   .infer = same_type,
                   .bind = bind_check});
  table.push_back({.name = "zero_padding",
                   .inputs = {{"x"}, {"lengths"}},
                   .attributes = {{"axis", AttributeType::integer, 1}},
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_zero,
                   .gradient = zero_gradient});
  table.push_back({.name = "count_valid",
                   .inputs = {{"x", kShapeOnly}, {"lengths"}},
                   .internal = true,
                   .infer = [](const Operands&) { return floats({}); },
                   .bind = bind_count});
}

}  // namespace hr::ops
