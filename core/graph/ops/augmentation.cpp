// `random_flip`, `random_erasing` and `mixup`, which leave images as they are outside training.
#include "graph/ops/augmentation.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0;

// `x`, whose first axis is the batch, with axes of 1 after that until it has `rank`.
Term per_image(Term x, int rank) {
  while (x.rank() < rank) x = unsqueeze(x, 1);
  return x;
}

// ---- random_flip

ValueTypes infer_flip(const Operands& op) {
  require_probability(op.attributes(), "p");
  return {{op.dtype(kX), image_shape(op)}};
}

Terms lower_flip(const Lowering& op) {
  if (!op.emitter().training()) return {op.input(kX)};
  Terms box = draw_boxes(op, BoxDraw::Kind::flip, op.attributes().only({"p"}));
  box[op.attributes().text("direction") == "horizontal" ? 0 : 1] = {};
  return {emit("crop_boxes", {op.input(kX), box[0], box[1]})};
}

// ---- random_erasing

constexpr int kValue = 1;

ValueTypes infer_erasing(const Operands& op) {
  require_scale_and_ratio(op.attributes(), 1);
  const ValueTypes types = infer_flip(op);
  if (!op.has(kValue)) return types;
  const Shape x = op.shape(kX);
  const bool by_channel = op.rank(kValue) == 1 && x.rank() > 3;
  const Shape value = by_channel ? op.shape(kValue).followed_by({1, 1}) : op.shape(kValue);
  const std::optional<Shape> both = broadcast(x, value);
  if (!both || !unify(*both, x)) {
    fail(Code::shape, op.describe(kValue), " must be one number, one for each channel, or ",
         "broadcast to ", op.describe(kX));
  }
  return types;
}

// Whether each position along an axis of x is within its image's side. It broadcasts with x.
Term is_within(Term sides, Term x, int axis) {
  const Term offsets = positions(x, axis) - per_image(slice(sides, 1, 0, 1), x.rank());
  const Term lengths = per_image(slice(sides, 1, 1, 2), x.rank());
  return emit("bitwise_and", {emit("greater_equal", {offsets, offsets.scalar(0)}),
                              emit("less", {offsets, lengths})});
}

Terms lower_erasing(const Lowering& op) {
  const Term x = op.input(kX);
  if (!op.emitter().training()) return {x};
  const Terms box =
      draw_boxes(op, BoxDraw::Kind::erasing,
                 op.attributes().only({"p", "min_scale", "max_scale", "min_ratio", "max_ratio"}));
  const Term inside =
      emit("bitwise_and", {is_within(box[0], x, x.rank() - 2), is_within(box[1], x, x.rank() - 1)});
  Term value = op.has(kValue) ? cast(op.input(kValue), x.dtype()) : x.scalar(0);
  if (value.rank() == 1 && x.rank() > 3) value = per_image(value, 3);
  return {emit("where", {inside, value, x})};
}

// ---- mixup

constexpr int kLabels = 1;

int64_t classes_of(const Operands& op) {
  const Attributes& attributes = op.attributes();
  const bool given = attributes.has("num_classes");
  const int64_t classes = given ? attributes.integer("num_classes") : kUnknown;
  if (given && classes < 1) fail(Code::value, "num_classes must be at least 1, not ", classes);
  if (is_integer(op.dtype(kLabels)) && op.rank(kLabels) == 1) {
    if (!given) fail(Code::value, "labels that are class numbers need num_classes");
    return classes;
  }
  if (op.dtype(kLabels) != DType::float32 || op.rank(kLabels) != 2) {
    fail(Code::shape, op.describe(kLabels), ", which is ", op.dtype(kLabels),
         ", must be integers of shape (batch,) or float32 of shape (batch, classes)");
  }
  const std::optional<int64_t> both = unify(op.shape(kLabels)[1], classes);
  if (!both) fail(Code::shape, op.describe(kLabels), " does not have ", classes, " classes");
  return *both;
}

ValueTypes infer_mixup(const Operands& op) {
  constexpr double kLeastAlpha = 1e-6, kLargestAlpha = 1e6;
  if (const double alpha = op.attributes().number("alpha");
      !(alpha >= kLeastAlpha && alpha <= kLargestAlpha)) {
    fail(Code::value, "alpha must be from ", kLeastAlpha, " to ", kLargestAlpha, ", not ", alpha);
  }
  if (op.dtype(kX) != DType::float32 && op.dtype(kX) != DType::uint8) {
    fail(Code::dtype, "'x' must be float32 or uint8, but is ", op.dtype(kX));
  }
  const int64_t classes = classes_of(op);
  if (op.rank(kX) == 0 || !unify(op.shape(kX)[0], op.shape(kLabels)[0])) {
    fail(Code::shape, op.describe(kX), " must have a row for each of ", op.describe(kLabels));
  }
  return {{DType::float32, op.shape(kX)}, {DType::float32, {op.shape(kLabels)[0], classes}}};
}

// Each row, mixed with the one before it. The first row's partner is the last.
Term mix(Term x, Term shares) {
  const Term partners = emit("take", {x, emit("arange", {extent(x, 0)}) - 1});
  const Term own = per_image(shares, x.rank());
  return cast(x, DType::float32) * own + cast(partners, DType::float32) * (own.scalar(1) - own);
}

Terms lower_mixup(const Lowering& op) {
  const Term x = op.input(kX);
  Term labels = op.input(kLabels);
  if (labels.rank() == 1) {
    labels = emit("one_hot", {labels}, {{"num_classes", classes_of(op)}, {"dtype", "float32"}});
  }
  if (!op.emitter().training()) return {cast(x, DType::float32), labels};
  const Term shares =
      emit("draw_shares", {x},
           {{"alpha", op.attributes().number("alpha")}, {"stream", augmentation_stream(op)}});
  return {mix(x, shares), mix(labels, shares)};
}

Launch bind_shares(Binder& op) {
  op.binding.random = true;
  return [alpha = op.attributes().number("alpha"), images = op.shape(kX)[0],
          stream = op.attributes().integer("stream")](const Frame& frame) {
    kernel::draw_shares(frame, alpha, images, frame.random_key(), stream, frame.out());
  };
}

}  // namespace

void add_augmentation(Table& table) {
  using enum AttributeType;
  const InputSpec images{"x", kRequired, "(batch, ..., height, width), of any dtype."};
  table.push_back({.name = "random_flip",
                   .doc = "In training, mirrors each image with probability `p`. See "
                          "[Augmentation](augmentation.md).",
                   .inputs = {images},
                   .attributes = {{"p", number, 0.5},
                                  choice_attribute("direction", {"horizontal", "vertical"}),
                                  seed_attribute()},
                   .order = "x, p, direction, *",
                   .traits = {Trait::random},
                   .infer = infer_flip,
                   .lower = lower_flip});
  InputSpec value = or_number("value", kOptional);
  value.doc = "One number, one for each channel, or values that broadcast to `x`. By default, 0.";
  table.push_back(
      {.name = "random_erasing",
       .doc = "In training, sets a random rectangle of each image to `value`, with probability "
              "`p`. See [Augmentation](augmentation.md).",
       .inputs = {images, value},
       .attributes = {{"p", number, 0.5},
                      {"min_scale", number, 0.02,
                       "The range of the rectangle's share of the area."},
                      {"max_scale", number, 0.33},
                      {"min_ratio", number, 0.3, "The range of its height over its width."},
                      {"max_ratio", number, 3.3},
                      seed_attribute()},
       .order = "x, p, scale(min_scale, max_scale), ratio(min_ratio, max_ratio), value, *",
       .traits = {Trait::random},
       .infer = infer_erasing,
       .lower = lower_erasing});
  table.push_back(
      {.name = "mixup",
       .doc = "In training, blends each row of `x`, and its label, with the row before it.\n"
              "Both results are float32. Outside training they are `x` and the one-hot labels. See "
              "[Augmentation](augmentation.md).",
       .inputs = {{"x", kRequired, "(batch, ...), of float32 or uint8."},
                  {"labels", kRequired,
                   "Class numbers of shape (batch,), or probabilities of shape (batch, classes)."}},
       .attributes = {optional_attribute("num_classes", integer, "Class numbers need it."),
                      {"alpha", number, 1.0, "A row's own share is drawn from Beta(alpha, alpha)."},
                      seed_attribute()},
       .order = "x, labels, num_classes, alpha, *",
       .results = "mixed, probabilities",
       .traits = {Trait::random},
       .infer = infer_mixup,
       .lower = lower_mixup});
  table.push_back({.name = "draw_shares",
                   .inputs = {{"x", kShapeOnly}},
                   .attributes = {{"alpha", number}, {"stream", integer}},
                   .internal = true,
                   .traits = {Trait::random},
                   .infer = [](const Operands& op) { return floats({op.shape(kX)[0]}); },
                   .bind = bind_shares});
}

}  // namespace hr::ops
