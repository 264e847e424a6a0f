// Connectionist temporal classification: labels for a sequence, without their positions.
#include "kernels/ctc.hpp"

#include "graph/ops/losses.hpp"

namespace hr::ops {
namespace {

constexpr int kLogProbs = 0, kTargets = 1, kInputLengths = 2, kTargetLengths = 3;

// (batch, steps, classes).
Shape scores_shape(const Operands& op, int lengths) {
  const Shape scores = op.float_shape(kLogProbs);
  if (scores.rank() != 3) {
    fail(Code::shape, op.describe(kLogProbs), " must be (batch, steps, classes)");
  }
  const int64_t blank = op.attributes().integer("blank");
  if (blank < 0 || (is_known(scores[2]) && blank >= scores[2])) {
    fail(Code::value, "blank is ", blank, ", which is not a class of ", op.describe(kLogProbs));
  }
  infer_lengths(op, lengths, kLogProbs, scores);
  return scores;
}

// ---- The loss

ValueTypes infer_loss(const Operands& op) {
  const int64_t batch = scores_shape(op, kInputLengths)[0];
  op.require_integers(kTargets);
  if (op.rank(kTargets) != 2 || !unify(op.shape(kTargets)[0], batch)) {
    fail(Code::shape, op.describe(kTargets), " must have a row of labels for each sequence in ",
         op.describe(kLogProbs), ", whose first axis is the batch");
  }
  infer_lengths(op, kTargetLengths, kTargets, op.shape(kTargets));
  return floats(op.attributes().text("reduction") == "none" ? Shape{batch} : Shape{});
}

Terms lower_loss(const Lowering& op) {
  const auto integers = [&](int input) {
    return op.has(input) ? cast(op.input(input), DType::int64) : Term();
  };
  const Term lengths = integers(kTargetLengths);
  Term each = emit("ctc_forward",
                   {emit("log_softmax", {op.input(kLogProbs)}), integers(kTargets),
                    integers(kInputLengths), lengths},
                   op.attributes().only({"blank"}));
  if (op.attributes().flag("zero_infinity"))
    each = emit("where", {emit("isinf", {each}), each.scalar(0), each});
  if (op.attributes().text("reduction") == "mean") {
    const Term labels = cast(lengths ? lengths : extent(op.input(kTargets), 1), DType::float32);
    each = each / emit("maximum", {labels, labels.scalar(1)});
  }
  return loss::reduce(op, each, {});
}

// The losses, and the forward variables that the gradient needs.
ValueTypes infer_forward(const Operands& op) {
  const Shape scores = op.shape(kLogProbs);
  const int64_t labels = op.shape(kTargets)[1];
  const int64_t states = is_known(labels) ? checked_multiply(labels, 2) + 1 : kUnknown;
  return {{DType::float32, {scores[0]}}, {DType::float32, {scores[0], scores[1], states, 2}}};
}

Ctc sizes_of(const Binder& op) {
  const Shape scores = op.shape(kLogProbs);
  return {.batch = scores[0],
          .steps = scores[1],
          .classes = scores[2],
          .labels = op.shape(kTargets)[1],
          .blank = op.attributes().integer("blank")};
}

Ctc with_inputs(Ctc task, const Frame& frame) {
  task.log_probs = frame.in(kLogProbs);
  task.targets = frame.in(kTargets);
  task.input_lengths = frame.in(kInputLengths);
  task.target_lengths = frame.in(kTargetLengths);
  return task;
}

Launch bind_forward(Binder& op) {
  const int32_t input_site = op.add_fault_site("input length");
  const int32_t target_site = op.add_fault_site("target length");
  const int32_t label_site = op.add_fault_site("label");
  const int32_t blank_site = op.add_fault_site("targets must not hold the blank, which is class");
  return [=, sizes = sizes_of(op)](const Frame& frame) {
    const Ctc task = with_inputs(sizes, frame);
    const auto check = [&](const int64_t* lengths, int64_t most, int32_t site) {
      if (lengths == nullptr) return;
      kernel::check_lengths(frame, lengths, task.batch, most, frame.sink(site));
    };
    check(task.input_lengths, task.steps, input_site);
    check(task.target_lengths, task.labels, target_site);
    kernel::check_ctc_targets(frame, task, frame.sink(label_site), frame.sink(blank_site));
    kernel::ctc_forward(frame, task, frame.out(0), frame.out(1));
  };
}

void forward_gradient(Backprop& op) {
  op.give(kLogProbs, emit("ctc_backward",
                          {op.input(kLogProbs), op.input(kTargets), op.input(kInputLengths),
                           op.input(kTargetLengths), op.output(1), op.output_gradient()},
                          op.attributes()));
}

Launch bind_backward(const Binder& op) {
  return [sizes = sizes_of(op)](const Frame& frame) {
    kernel::ctc_backward(frame, with_inputs(sizes, frame), frame.in(4), frame.in(5), frame.out());
  };
}

// ---- Decoding

constexpr int kDecodedLengths = 1;

ValueTypes infer_decoded(const Operands& op) {
  const Shape scores = scores_shape(op, kDecodedLengths);
  return {{DType::int64, scores.axes(0, 2)}, {DType::int64, {scores[0]}}};
}

Terms lower_decode(const Lowering& op) {
  const Term best = emit("argmax", {op.input(kLogProbs)});
  const Term blank = best.scalar(static_cast<double>(op.attributes().integer("blank")));
  const Term step = positions(best, 1);
  const Term before = emit("take", {best, step - 1}, {{"axis", 1}});
  const Term previous = emit("where", {emit("equal", {step, step.scalar(0)}), blank, before});
  Term dropped =
      emit("bitwise_or", {emit("equal", {best, blank}), emit("equal", {best, previous})});
  if (const Term lengths = checked_lengths(op.input(kDecodedLengths), best))
    dropped = emit("bitwise_or", {dropped, loss::is_padding(best, lengths)});
  // The sort is stable, so it moves the labels that are kept to the front, in their order.
  const Term order = emit("argsort", {dropped});
  return {emit("gather", {emit("where", {dropped, blank, best}), order}, {{"axis", 1}}),
          emit("sum", {emit("bitwise_not", {dropped})}, {{"axis", 1}})};
}

}  // namespace

void add_ctc(Table& table) {
  using enum AttributeType;
  const InputSpec log_probs{"log_probs", kRequired,
                            "Of shape (batch, steps, classes): logarithms of probabilities, or "
                            "logits, which give the same result."};
  const InputSpec targets{"targets", kRequired,
                          "Integers of shape (batch, labels). None of them may be the blank."};
  const InputSpec input_lengths{"input_lengths", kOptional,
                                "Of shape (batch,): each row's steps. By default, all."};
  const InputSpec target_lengths{"target_lengths", kOptional,
                                 "Of shape (batch,): each row's labels. By default, all."};
  const AttributeSpec blank{"blank", integer, 0, "The class that stands for no label."};
  table.push_back(
      {.name = "ctc_loss",
       .doc = "Connectionist temporal classification: minus the logarithm of the probability that "
              "the steps spell `targets`, once repeats are merged and blanks are dropped.\n"
              "A row with too few steps to spell its target has an infinite loss, and no gradient.",
       .inputs = {log_probs, targets, input_lengths, target_lengths},
       .attributes = {blank,
                      choice_attribute("reduction", {"mean", "sum", "none"},
                                       "\"mean\" first divides each row's loss by its number of "
                                       "labels."),
                      {"zero_infinity", boolean, 0, "Replaces an infinite loss of a row by 0."}},
       .infer = infer_loss,
       .lower = lower_loss});
  table.push_back(
      {.name = "ctc_greedy_decode",
       .doc = "The likeliest class at each step, with repeats merged and blanks dropped.\n"
              "Row `i` of the int64 `labels`, of shape (batch, steps), has `lengths[i]` of them, "
              "and is then filled with the blank.",
       .inputs = {log_probs, input_lengths},
       .attributes = {blank},
       .results = "labels, lengths",
       .infer = infer_decoded,
       .lower = lower_decode});
  table.push_back({.name = "ctc_forward",
                   .inputs = {log_probs, targets, input_lengths, target_lengths},
                   .attributes = {blank},
                   .internal = true,
                   .infer = infer_forward,
                   .bind = bind_forward,
                   .gradient = forward_gradient});
  table.push_back(
      {.name = "ctc_backward",
       .inputs = {log_probs, targets, input_lengths, target_lengths, {"alphas"}, {"dy"}},
       .attributes = {blank},
       .internal = true,
       .infer = same_floats,
       .bind = bind_backward});
}

}  // namespace hr::ops
