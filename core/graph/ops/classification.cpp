// Cross entropy and accuracy: scores for each class, against a label or probabilities.
#include <numeric>

#include "base/ranges.hpp"
#include "graph/ops/losses.hpp"

namespace hr::ops {
namespace {

using namespace loss;

// ---- Types

int class_axis(const Operands& op) {
  return op.axis("axis", op.float_shape(kPrediction, 1).rank());
}

int64_t class_count(const Operands& op) { return op.shape(kPrediction)[class_axis(op)]; }

bool has_probabilities(const Operands& op) { return op.dtype(kTarget) == DType::float32; }

bool ignores_a_label(const Operands& op) {
  return op.attributes().has("ignore_index") && !has_probabilities(op);
}

ValueTypes infer_classification(const Operands& op) {
  const int axis = class_axis(op);
  const Shape logits = op.shape(kPrediction);
  const Shape each = logits.axes(0, axis).followed_by(logits.axes(axis + 1, logits.rank()));
  if (!has_probabilities(op) && !is_integer(op.dtype(kTarget))) {
    fail(Code::dtype, "'target' must hold integer labels or float32 probabilities, but is ",
         op.dtype(kTarget));
  }
  const Shape wanted = has_probabilities(op) ? logits : each;
  if (!unify(op.shape(kTarget), wanted)) {
    fail(Code::shape, op.describe(kPrediction), " needs ",
         has_probabilities(op) ? "float32 probabilities" : "integer labels", " of shape ", wanted,
         ", but got ", op.describe(kTarget));
  }
  if (logits[axis] == 0) fail(Code::shape, op.describe(kPrediction), " has no classes");
  // As in PyTorch, a negative one names no class, and so may stay when the target's kind changes.
  if (has_probabilities(op) && op.attributes().has("ignore_index") &&
      op.attributes().integer("ignore_index") >= 0) {
    fail(Code::value, "ignore_index needs integer labels, but 'target' holds probabilities");
  }
  return infer_reduced(op, each);
}

ValueTypes infer_cross_entropy(const Operands& op) {
  require_probability(op.attributes(), "label_smoothing");
  if (op.has(kWeight) && !unify(op.float_shape(kWeight), {class_count(op)})) {
    fail(Code::shape, op.describe(kWeight), " must have one entry for each class in ",
         op.describe(kPrediction));
  }
  return infer_classification(op);
}

ValueTypes infer_accuracy(const Operands& op) {
  const int64_t top_k = op.attributes().integer("top_k");
  require_at_least("top_k", top_k, 1);
  if (top_k > 1 && is_known(class_count(op)) && top_k > class_count(op)) {
    fail(Code::value, "top_k is ", top_k, ", but ", op.describe(kPrediction), " has only ",
         class_count(op), " classes");
  }
  return infer_classification(op);
}

// ---- Lowerings

// On the CPU, this undoes the transpose that follows a convolution, so neither is run.
Term with_classes_last(const Lowering& op, int input) {
  const int axis = class_axis(op);
  if (axis == op.rank(input) - 1) return op.input(input);
  Integers axes(op.rank(input));
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + axis, axes.begin() + axis + 1, axes.end());
  return emit("transpose", {op.input(input)}, {{"axes", axes}});
}

// A label for each position, of which those that are ignored or are padding do not count.
class Labels {
 public:
  Labels(const Lowering& op, Term given, Term lengths) : given_(given) {
    if (lengths) skipped_ = is_padding(given, lengths);
    if (!ignores_a_label(op)) return;
    const Term index = squeeze(given.integers({op.attributes().integer("ignore_index")}), 0);
    const Term ignored = emit("equal", {given, index});
    skipped_ = skipped_ ? emit("bitwise_or", {skipped_, ignored}) : ignored;
    ignores_ = true;
  }

  // x, with 0 at the positions that do not count.
  Term counted(Term x) const { return skipped_ ? emit("where", {skipped_, x.scalar(0), x}) : x; }

  Term classes() const { return counted(given_); }

  // Each label's entry in `table` (classes), with a check at run time.
  Term look_up(Term table) const { return emit("lookup", {classes(), table}, {{"noun", "label"}}); }

  // The labels, checked against the classes of `scores` and with an axis of 1 for those.
  Term indices_into(Term scores) const {
    return unsqueeze(look_up(positions(scores, scores.rank() - 1)), -1);
  }

  // What each position weighs in a mean. Absent if the lengths alone decide that.
  Term shares(Term one, Term class_weights = {}) const {
    if (class_weights) return counted(look_up(class_weights));
    return ignores_ ? counted(one) : Term();
  }

 private:
  Term given_;
  Term skipped_;
  bool ignores_ = false;
};

double smoothing_of(const Operands& op) { return op.attributes().number("label_smoothing"); }

// Blends each position's loss with that against equal probabilities for all classes.
Term smoothed(const Lowering& op, Term each, Term logarithms) {
  const Term uniform = emit("mean", {scaled(logarithms, op.input(kWeight))}, {{"axis", -1}});
  return each * (1 - smoothing_of(op)) - uniform * smoothing_of(op);
}

Terms against_probabilities(const Lowering& op, Term logits, Term lengths) {
  const Term logarithms = emit("log_softmax", {without_padding(logits, lengths)});
  const Term target = without_padding(with_classes_last(op, kTarget), lengths);
  const Term terms = weigh_logarithms(logarithms, scaled(target, op.input(kWeight)));
  Term each = -emit("sum", {terms}, {{"axis", -1}});
  if (smoothing_of(op) > 0) each = without_padding(smoothed(op, each, logarithms), lengths);
  return reduce(op, each, lengths);
}

Terms against_labels(const Lowering& op, Term logits, Term lengths) {
  const Term given = cast(op.input(kTarget), DType::int64);
  if (!ignores_a_label(op) && !op.has(kWeight) && smoothing_of(op) == 0)
    return reduce(op, emit("label_loss", {logits, given, lengths}), lengths);
  const Labels labels(op, given, lengths);
  const Term shares = labels.shares(logits.scalar(1), op.input(kWeight));
  if (smoothing_of(op) == 0) {
    const Term each = labels.counted(emit("label_loss", {logits, labels.classes(), lengths}));
    return reduce(op, each * shares, lengths, shares);
  }
  const Term logarithms = emit("log_softmax", {without_padding(logits, lengths)});
  const Term own = emit("gather", {logarithms, labels.indices_into(logits)}, {{"axis", -1}});
  const Term each = smoothed(op, scaled(-squeeze(own, -1), shares), logarithms);
  return reduce(op, labels.counted(each), lengths, shares);
}

Terms lower_cross_entropy(const Lowering& op) {
  const Term logits = with_classes_last(op, kPrediction);
  const Term lengths = checked_lengths(op.input(kLengths), logits);
  return (has_probabilities(op) ? against_probabilities : against_labels)(op, logits, lengths);
}

Term top_hits(Term logits, const Labels& labels, int64_t top_k) {
  const Term top = emit_all("topk", {logits, logits.integers({top_k})})[1];
  const Term found = cast(emit("equal", {top, labels.indices_into(logits)}), DType::float32);
  return emit("sum", {found}, {{"axis", -1}});
}

Terms lower_accuracy(const Lowering& op) {
  const Term logits = with_classes_last(op, kPrediction);
  const Term lengths = checked_lengths(op.input(kLengths), logits);
  const Term given = has_probabilities(op) ? emit("argmax", {with_classes_last(op, kTarget)})
                                           : cast(op.input(kTarget), DType::int64);
  const int64_t top_k = op.attributes().integer("top_k");
  if (!ignores_a_label(op) && top_k == 1)
    return reduce(op, emit("label_hits", {logits, given, lengths}), lengths);
  const Labels labels(op, given, lengths);
  const Term hits = top_k == 1 ? emit("label_hits", {logits, labels.classes(), lengths})
                               : top_hits(logits, labels, top_k);
  return reduce(op, labels.counted(hits), lengths, labels.shares(logits.scalar(1)));
}

// ---- The primitives, which have the classes last

Shape rows_of(const Operands& op) {
  return op.shape(kPrediction).axes(0, op.rank(kPrediction) - 1);
}

// The sizes of a primitive's Classification, to which each frame adds its pointers.
class Task {
 public:
  explicit Task(const Binder& op)
      : sizes_{.rows = rows_of(op).count(),
               .classes = op.shape(kPrediction).back(),
               .mask = mask_of(rows_of(op))} {}

  Classification in(const Frame& frame) const {
    return {frame.in(kPrediction), frame.in(kTarget), sizes_.rows, sizes_.classes,
            with_lengths(sizes_.mask, frame, kLengths)};
  }

 private:
  Classification sizes_;
};

// The losses, and the normalizers that the gradient needs.
ValueTypes infer_label_loss(const Operands& op) {
  return {{DType::float32, rows_of(op)}, {DType::float32, rows_of(op).followed_by({2})}};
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

void add_classification(Table& table) {
  using enum AttributeType;
  const InputSpec logits{"logits", kRequired, "Scores, with the classes on `axis`."};
  const InputSpec target{"target", kRequired,
                         "Integer class indices, or float32 probabilities of the logits' shape."};
  const InputSpec lengths = lengths_input();
  const AttributeSpec ignore_index = optional_attribute(
      "ignore_index", integer,
      "A label, such as -100 or 255, whose positions are left out. By default there is none.");
  const AttributeSpec axis{
      "axis", integer, -1,
      "The axis of the classes. For a label at each pixel of images, it is 1."};
  table.push_back(
      {.name = "cross_entropy",
       .doc = "The cross entropy of `softmax(logits)` against `target`.\n"
              "A class whose logit is minus infinity and whose probability is 0 adds nothing.",
       .inputs = {logits,
                  target,
                  lengths,
                  {"weight", kOptional,
                   "Of shape (classes,). It multiplies each class's terms, and a mean over integer "
                   "labels divides by the sum of their weights."}},
       .attributes = {reduction_attribute(),
                      ignore_index,
                      {"label_smoothing", number, 0.0,
                       "The share of the target, from 0 to 1, that is spread over all classes."},
                      axis},
       .additions = {"weight, ignore_index, label_smoothing, axis"},
       .infer = infer_cross_entropy,
       .lower = lower_cross_entropy});
  table.push_back(
      {.name = "accuracy",
       .doc =
           "The share of positions whose largest logit is the target's class. It has no gradient.",
       .inputs = {logits, target, lengths},
       .attributes = {{"top_k", integer, 1,
                       "The class may be any of this many largest. Of equal logits, the first "
                       "counts as larger."},
                      ignore_index,
                      axis},
       .additions = {"top_k, ignore_index, axis"},
       .infer = infer_accuracy,
       .lower = lower_accuracy});
  table.push_back({.name = "label_loss",
                   .inputs = {logits, target, lengths},
                   .internal = true,
                   .infer = infer_label_loss,
                   .bind = bind_label_loss,
                   .gradient = label_loss_gradient});
  table.push_back({.name = "label_loss_gradient",
                   .inputs = {logits, target, lengths, {"normalizers"}, {"dy"}},
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_label_loss_gradient});
  table.push_back({.name = "label_hits",
                   .inputs = {logits, target, lengths},
                   .internal = true,
                   .infer = [](const Operands& op) { return floats(rows_of(op)); },
                   .bind = bind_label_hits});
}

}  // namespace hr::ops
