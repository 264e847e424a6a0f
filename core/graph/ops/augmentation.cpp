// `random_flip` and `random_erasing`, which leave images as they are outside training.
#include "graph/ops/augmentation.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0;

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

}  // namespace

void add_augmentation(Table& table) {
  using enum AttributeType;
  const InputSpec images{"x", kRequired, "(batch, ..., height, width), of any dtype."};
  table.push_back({.name = "random_flip",
                   .doc = "In training, mirrors each image with probability `p`. See "
                          "[Augmentation](../guides/augmentation.md).",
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
              "`p`. See [Augmentation](../guides/augmentation.md).",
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
}

}  // namespace hr::ops
