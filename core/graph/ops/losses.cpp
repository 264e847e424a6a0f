// The losses that compare two values element by element, and the reductions of all losses.
#include "graph/ops/losses.hpp"

#include <cfloat>
#include <cmath>
#include <numeric>

namespace hr::ops {
namespace {

using namespace loss;

constexpr int kPositiveWeight = 4;

std::string_view reduction_of(const Operands& op) {
  if (!op.attributes().has("reduction")) return "mean";
  return op.attributes().text("reduction");
}

// x, with `replacement` for its zeros.
Term nonzero_or(Term x, double replacement) {
  return emit("where", {emit("equal", {x, x.scalar(0)}), x.scalar(replacement), x});
}

Term sum_of_each_row(Term x) {
  if (x.rank() < 2) return x;
  Integers axes(x.rank() - 1);
  std::iota(axes.begin(), axes.end(), 1);
  return emit("sum", {x}, {{"axis", axes}});
}

Formula weighing_formula(const Operands& /*op*/) {
  return {Operation::of(Binary::multiply_no_nan)};
}

// A masked class gives its target no gradient, so that a teacher with the same mask can be trained.
void weighing_gradient(Backprop& op) {
  const Term dy = op.output_gradient();
  const Term logarithms = op.input(kPrediction);
  const Term unmasked = emit("less_mask", {logarithms.scalar(-HUGE_VAL), logarithms});
  op.give(kPrediction, dy * op.input(kTarget));
  op.give(kTarget, keep_where(unmasked, dy * logarithms));
}

// Any inputs after the lengths are weights.
ValueTypes infer_pairs(const Operands& op) {
  const std::optional<Shape> each = unify(op.float_shape(kPrediction), op.float_shape(kTarget));
  if (!each) {
    fail(Code::shape, op.describe(kPrediction), " and ", op.describe(kTarget),
         " must have one shape, since this loss does not broadcast");
  }
  for (int weight = kWeight; weight < op.count(); ++weight) {
    if (!op.has(weight)) continue;
    const std::optional<Shape> both = broadcast(*each, op.float_shape(weight));
    if (both && unify(*both, *each)) continue;
    fail(Code::shape, op.describe(weight), " must broadcast to ", op.describe(kPrediction));
  }
  return infer_reduced(op, *each);
}

ValueTypes infer_huber(const Operands& op) {
  const double delta = op.attributes().number("delta");
  if (delta > 0 && delta <= FLT_MAX) return infer_pairs(op);
  fail(Code::value, "delta must be positive and finite, not ", delta);
}

Term lengths_of(const Lowering& op) {
  return checked_lengths(op.input(kLengths), op.input(kPrediction));
}

// The lowering of a function of prediction - target that is 0 at 0.
template <Term (*Penalty)(const Lowering&, Term error)>
Terms lower_penalty(const Lowering& op) {
  const Term lengths = lengths_of(op);
  const Term error = without_padding(op.input(kPrediction) - op.input(kTarget), lengths);
  return reduce(op, Penalty(op, error), lengths);
}

Term squared(const Lowering& /*op*/, Term error) { return error * error; }

Term absolute(const Lowering& /*op*/, Term error) { return emit("abs", {error}); }

// The terms that the slope's own gradient would add cancel, so they are not computed.
Term huber(const Lowering& op, Term error) {
  const double delta = op.attributes().number("delta");
  const Term slope =
      emit("detach", {emit("clip", {error, error.scalar(-delta), error.scalar(delta)})});
  return slope * (error - slope * 0.5);
}

// With a softplus for each class, neither the loss nor its gradient cancels at large logits.
Terms lower_binary_cross_entropy(const Lowering& op) {
  const Term lengths = lengths_of(op);
  const Term logits = without_padding(op.input(kPrediction), lengths);
  const Term target = without_padding(op.input(kTarget), lengths);
  const Term positive = scaled(target, op.input(kPositiveWeight)) * emit("softplus", {-logits});
  const Term negative = (target.scalar(1) - target) * emit("softplus", {logits});
  const Term each = scaled(positive + negative, op.input(kWeight));
  return reduce(op, without_padding(each, lengths), lengths);
}

Terms lower_kl_div(const Lowering& op) {
  const Term lengths = lengths_of(op);
  const Term predicted = without_padding(op.input(kPrediction), lengths);
  const Term target = without_padding(op.input(kTarget), lengths);
  const bool is_log = op.attributes().flag("log_target");
  const Term logarithms = is_log ? target : emit("log", {nonzero_or(target, 1)});
  const Term probabilities = is_log ? emit("exp", {target}) : target;
  return reduce(op, -weigh_logarithms(predicted - logarithms, probabilities), lengths);
}

}  // namespace

InputSpec loss::lengths_input() {
  return {"lengths", kOptional,
          "Of shape (batch,). Axis 1 then holds steps, and those past a length are left out."};
}

AttributeSpec loss::reduction_attribute() {
  return choice_attribute("reduction", {"mean", "sum", "none"});
}

ValueTypes loss::infer_reduced(const Operands& op, const Shape& each) {
  infer_lengths(op, kLengths, kTarget, each);
  return floats(reduction_of(op) == "none" ? each : Shape{});
}

Terms loss::reduce(const Lowering& op, Term each, Term lengths, Term shares) {
  const std::string_view reduction = reduction_of(op);
  if (reduction == "none") return {each};
  if (reduction == "batchmean") return {emit("mean", {sum_of_each_row(each)})};
  if (reduction == "sum" || (!lengths && !shares)) return {emit(reduction, {each})};
  const Term count = shares ? emit("sum", {shares}) : emit("count_valid", {each, lengths});
  const Term total = emit("sum", {each});
  const Term mean = total / nonzero_or(count, HUGE_VAL);
  op.emitter().set_weight(mean.id(), count.id());
  return {mean};
}

Term loss::is_padding(Term x, Term lengths) {
  while (lengths.rank() < x.rank()) lengths = unsqueeze(lengths, -1);
  return emit("greater_equal", {positions(x, 1), lengths});
}

Term loss::weigh_logarithms(Term logarithms, Term target) {
  return emit("weigh_logarithms", {logarithms, target});
}

void add_losses(Table& table) {
  using enum AttributeType;
  const std::vector<InputSpec> pair = {{"prediction"}, {"target"}, lengths_input()};
  table.push_back(
      {.name = "mse_loss",
       .doc = "The squared difference of two values of one shape: it refuses to broadcast.",
       .inputs = pair,
       .attributes = {reduction_attribute()},
       .infer = infer_pairs,
       .lower = lower_penalty<squared>});
  table.push_back(
      {.name = "l1_loss",
       .doc = "The absolute difference of two values of one shape: it refuses to broadcast.",
       .inputs = pair,
       .attributes = {reduction_attribute()},
       .infer = infer_pairs,
       .lower = lower_penalty<absolute>});
  table.push_back(
      {.name = "huber_loss",
       .doc = "Half the squared difference of two values of one shape where that difference is "
              "small, and a straight line beyond, so that outliers count for less.",
       .inputs = pair,
       .attributes = {reduction_attribute(),
                      {"delta", number, 1.0,
                       "The difference at which the line begins, and the line's slope."}},
       .order = "prediction, target, lengths, reduction, *",
       .infer = infer_huber,
       .lower = lower_penalty<huber>});
  table.push_back(
      {.name = "binary_cross_entropy_with_logits",
       .doc = "The cross entropy of `sigmoid(logits)` against `target`, for each element.",
       .inputs = {{"logits"},
                  {"target", kRequired, "Float32 probabilities of the logits' shape."},
                  lengths_input(),
                  {"weight", kOptional,
                   "Multiplies each element's loss, and broadcasts to the logits' shape. A mean "
                   "still divides by the number of elements."},
                  {"pos_weight", kOptional,
                   "The same for the positive term alone: one number, or one for each class.",
                   InputSpec::Literal::number}},
       .attributes = {reduction_attribute()},
       .order = "logits, target, lengths, reduction, *",
       .infer = infer_pairs,
       .lower = lower_binary_cross_entropy});
  table.push_back(
      {.name = "kl_div",
       .doc = "The Kullback-Leibler divergence's terms, `target * (log(target) - log_probs)`.\n"
              "A term whose probability in `target` is 0 adds nothing.",
       .inputs = {{"log_probs", kRequired, "Logarithms of probabilities, as from `log_softmax`."},
                  {"target", kRequired, "Probabilities of the same shape."},
                  lengths_input()},
       .attributes = {choice_attribute("reduction", {"mean", "batchmean", "sum", "none"},
                                       "\"mean\" divides by the number of elements. For the "
                                       "mean divergence of a row, use \"batchmean\"."),
                      {"log_target", boolean, 0, "Whether `target` holds logarithms too."}},
       .order = "log_probs, target, lengths, reduction, *",
       .infer = infer_pairs,
       .lower = lower_kl_div});
  table.push_back({.name = "weigh_logarithms",
                   .inputs = {{"logarithms"}, {"target"}},
                   .internal = true,
                   .infer = same_floats,
                   .formula = weighing_formula,
                   .gradient = weighing_gradient});
}

}  // namespace hr::ops
