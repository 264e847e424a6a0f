// Losses and metrics. Each takes a prediction, a target and perhaps lengths, computes one value for
// each position, zero on padding, and reduces those.
#include <cmath>

#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

constexpr int kPrediction = 0, kTarget = 1, kLengths = 2;

// The logits' shape without the classes.
Shape positions(const Operands& op) {
  return op.float_shape(kPrediction, 1).axes(0, op.rank(kPrediction) - 1);
}

bool has_probabilities(const Operands& op) { return op.dtype(kTarget) == DType::float32; }

std::string_view reduction_of(const Operands& op) {
  if (!op.attributes().has("reduction")) return "mean";
  return op.attributes().text("reduction");
}

ValueTypes infer_reduced(const Operands& op, const Shape& each) {
  infer_lengths(op, kLengths, kTarget, each);
  return floats(reduction_of(op) == "none" ? each : Shape{});
}

Terms reduce(const Lowering& op, Term each, Term lengths) {
  const std::string_view reduction = reduction_of(op);
  if (reduction == "none") return {each};
  if (reduction == "sum" || !lengths) return {emit(reduction, {each})};
  const Term count = emit("count_valid", {each, lengths});
  const Term mean = emit("sum", {each}) / emit("maximum", {count, count.scalar(1)});
  op.emitter().set_weight(mean.id(), count.id());
  return {mean};
}

Term labels(const Lowering& op) { return cast(op.input(kTarget), DType::int64); }

ValueTypes infer_classification(const Operands& op) {
  const Shape each = positions(op);
  if (!has_probabilities(op) && !is_integer(op.dtype(kTarget))) {
    fail(Code::dtype, "'target' must hold integer labels or float32 probabilities, but is ",
         op.dtype(kTarget));
  }
  const Shape wanted = has_probabilities(op) ? op.shape(kPrediction) : each;
  if (!unify(op.shape(kTarget), wanted)) {
    fail(Code::shape, op.describe(kPrediction), " needs ",
         has_probabilities(op) ? "float32 probabilities" : "integer labels", " of shape ", wanted,
         ", but got ", op.describe(kTarget));
  }
  if (op.shape(kPrediction).back() == 0)
    fail(Code::shape, op.describe(kPrediction), " has no classes");
  return infer_reduced(op, each);
}

Terms lower_cross_entropy(const Lowering& op) {
  const Term logits = op.input(kPrediction);
  const Term lengths = checked_lengths(op.input(kLengths), logits);
  if (!has_probabilities(op))
    return reduce(op, emit("label_loss", {logits, labels(op), lengths}), lengths);
  const Term weighted =
      emit("weigh_logarithms", {emit("log_softmax", {without_padding(logits, lengths)}),
                                without_padding(op.input(kTarget), lengths)});
  return reduce(op, -emit("sum", {weighted}, {{"axis", -1}}), lengths);
}

// logarithms * target, but 0 where the target is, even for a class masked by minus infinity.
Formula weigh_logarithms(const Operands& /*op*/) {
  return {Operation::of(Binary::multiply_no_nan)};
}

// A masked class gives its target no gradient, so that a teacher with the same mask can be trained.
void weigh_logarithms_gradient(Backprop& op) {
  const Term dy = op.output_gradient();
  const Term logarithms = op.input(kPrediction);
  const Term unmasked = emit("less_mask", {logarithms.scalar(-HUGE_VAL), logarithms});
  op.give(kPrediction, dy * op.input(kTarget));
  op.give(kTarget, keep_where(unmasked, dy * logarithms));
}

Terms lower_accuracy(const Lowering& op) {
  const Term logits = op.input(kPrediction);
  const Term lengths = checked_lengths(op.input(kLengths), logits);
  const Term target = has_probabilities(op) ? emit("argmax", {op.input(kTarget)}) : labels(op);
  return reduce(op, emit("label_hits", {logits, target, lengths}), lengths);
}

ValueTypes infer_mse(const Operands& op) {
  const std::optional<Shape> each = unify(op.float_shape(kPrediction), op.float_shape(kTarget));
  if (!each) {
    fail(Code::shape, op.describe(kPrediction), " and ", op.describe(kTarget),
         " must have one shape, since this loss does not broadcast");
  }
  return infer_reduced(op, *each);
}

Terms lower_mse(const Lowering& op) {
  const Term lengths = checked_lengths(op.input(kLengths), op.input(kPrediction));
  const Term error = without_padding(op.input(kPrediction) - op.input(kTarget), lengths);
  return reduce(op, error * error, lengths);
}

// The sizes of a primitive's Classification, to which each frame adds its pointers.
class Task {
 public:
  explicit Task(const Binder& op)
      : sizes_{.rows = positions(op).count(),
               .classes = op.shape(kPrediction).back(),
               .mask = mask_of(positions(op))} {}

  Classification in(const Frame& frame) const {
    return {frame.in(kPrediction), frame.in(kTarget), sizes_.rows, sizes_.classes,
            with_lengths(sizes_.mask, frame, kLengths)};
  }

 private:
  Classification sizes_;
};

// The losses, and the normalizers that the gradient needs.
ValueTypes infer_label_loss(const Operands& op) {
  return {{DType::float32, positions(op)}, {DType::float32, positions(op).followed_by({2})}};
}

Launch bind_label_loss(Binder& op) {
  return [task = Task(op), site = op.add_fault_site("label")](const Frame& frame) {
    kernel::cross_entropy(frame, task.in(frame), frame.out(0), frame.out(1), frame.sink(site));
  };
}

void label_loss_gradient(Backprop& op) {
  op.give(kPrediction,
          emit("label_loss_gradient", {op.input(kPrediction), op.input(kTarget), op.input(kLengths),
                                       op.output(1), op.output_gradient()}));
}

Launch bind_label_loss_gradient(const Binder& op) {
  return [task = Task(op)](const Frame& frame) {
    kernel::cross_entropy_gradient(frame, task.in(frame), frame.in(3), frame.in(4), frame.out());
  };
}

Launch bind_label_hits(Binder& op) {
  return [task = Task(op), site = op.add_fault_site("label")](const Frame& frame) {
    kernel::count_hits(frame, task.in(frame), frame.out(), frame.sink(site));
  };
}

}  // namespace

void add_losses(Table& table) {
  const InputSpec lengths{
      "lengths", kOptional,
      "Of shape (batch,). Axis 1 then holds steps, and those past a length are left out."};
  const std::vector<InputSpec> scored = {
      {"logits", kRequired, "Scores, with the classes on the last axis."},
      {"target", kRequired,
       "Integer class indices, or float32 probabilities of the logits' shape."},
      lengths};
  const AttributeSpec reduction = choice_attribute("reduction", {"mean", "sum", "none"});
  table.push_back(
      {.name = "cross_entropy",
       .doc = "The cross entropy of `softmax(logits)` against `target`.\n"
              "A class whose logit is minus infinity and whose probability is 0 adds nothing.",
       .inputs = scored,
       .attributes = {reduction},
       .infer = infer_classification,
       .lower = lower_cross_entropy});
  table.push_back(
      {.name = "accuracy",
       .doc =
           "The share of positions whose largest logit is the target's class. It has no gradient.",
       .inputs = scored,
       .infer = infer_classification,
       .lower = lower_accuracy});
  table.push_back(
      {.name = "mse_loss",
       .doc = "The squared difference of two values of one shape: it refuses to broadcast.",
       .inputs = {{"prediction"}, {"target"}, lengths},
       .attributes = {reduction},
       .infer = infer_mse,
       .lower = lower_mse});
  table.push_back({.name = "weigh_logarithms",
                   .inputs = {{"logarithms"}, {"target"}},
                   .internal = true,
                   .infer = same_floats,
                   .formula = weigh_logarithms,
                   .gradient = weigh_logarithms_gradient});
  table.push_back({.name = "label_loss",
                   .inputs = scored,
                   .internal = true,
                   .infer = infer_label_loss,
                   .bind = bind_label_loss,
                   .gradient = label_loss_gradient});
  table.push_back({.name = "label_loss_gradient",
                   .inputs = {{"logits"}, {"target"}, lengths, {"normalizers"}, {"dy"}},
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_label_loss_gradient});
  table.push_back({.name = "label_hits",
                   .inputs = scored,
                   .internal = true,
                   .infer = [](const Operands& op) { return floats(positions(op)); },
                   .bind = bind_label_hits});
}

}  // namespace hr::ops
