// Ops whose number of results depends on the data. See Trait::counts_rows.
#include "kernels/detection.hpp"

#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

ValueTypes rows_and_count(const Shape& room, int64_t columns) {
  return {{DType::int64, {count_extent(room).value_or(kUnknown), columns}}, {DType::int64, {}}};
}

// ---- nonzero

Launch bind_nonzero(const Binder& op) {
  const Shape shape = op.shape(0);
  Mask mask{.rank = shape.rank(), .count = shape.count()};
  std::ranges::copy(shape, mask.extent);
  return [mask](const Frame& frame) {
    kernel::nonzero(frame, mask, frame.in(0), frame.out(0), frame.out(1));
  };
}

// ---- non_max_suppression

constexpr int kBoxes = 0, kScores = 1, kIouThreshold = 2, kScoreThreshold = 3, kMaxPerClass = 4;

// (batch, classes, the most boxes that a class can keep).
Shape room_for_boxes(const Operands& op) {
  const Shape boxes = op.float_shape(kBoxes);
  Shape room = op.float_shape(kScores);
  if (room.rank() != 3 || !unify(boxes, {room[0], room[2], 4})) {
    fail(Code::shape, op.describe(kBoxes), " and ", op.describe(kScores),
         " must be (batch, boxes, 4) and (batch, classes, boxes)");
  }
  for (const int input : {kIouThreshold, kScoreThreshold, kMaxPerClass}) {
    if (!op.has(input)) continue;
    input == kMaxPerClass ? op.require_integers(input) : void(op.float_shape(input));
    if (op.rank(input) > 1 || (op.rank(input) == 1 && !unify(op.shape(input)[0], 1))) {
      fail(Code::shape, op.describe(input), " must have one element");
    }
  }
  if (!op.has(kMaxPerClass)) return room;
  // A limit that only the data has is applied by the kernel.
  const Symbol most = op.type(kMaxPerClass).symbols.value_or(Symbols(1)).front();
  const bool known = most.known && is_known(room[2]);
  if (known) room[2] = clamp_length(most.value, room[2]);
  if (!known && op.type(kMaxPerClass).symbols) room[2] = kUnknown;
  return room;
}

Terms lower_suppression(const Lowering& op) {
  Terms inputs;
  for (int input = 0; input < op.count(); ++input) inputs.push_back(op.input(input));
  if (op.has(kMaxPerClass)) inputs.back() = cast(inputs.back(), DType::int64);
  return emit_all("suppress_boxes", inputs, op.attributes());
}

Launch bind_suppression(const Binder& op) {
  const Shape room = room_for_boxes(op);
  const Suppression sizes{.batch = room[0],
                          .classes = room[1],
                          .count = op.shape(kScores)[2],
                          .room = room[2],
                          .centered = op.attributes().flag("center_point_box")};
  return [sizes](const Frame& frame) {
    Suppression suppression = sizes;
    suppression.boxes = frame.in(kBoxes);
    suppression.scores = frame.in(kScores);
    suppression.iou_threshold = frame.in(kIouThreshold);
    suppression.score_threshold = frame.in(kScoreThreshold);
    suppression.max_per_class = frame.in(kMaxPerClass);
    kernel::non_max_suppression(frame, suppression, frame.out(0), frame.out(1));
  };
}

}  // namespace

void add_detection(Table& table) {
  table.push_back(
      {.name = "nonzero",
       .doc = "The int64 coordinates of the elements of `x`, of any dtype, that are not 0, in "
              "order.\n"
              "The result has a row for each, and a column for each axis of `x`. NaN is not 0.",
       .inputs = {{"x"}},
       .traits = {Trait::counts_rows},
       .infer = [](const Operands& op) -> ValueTypes {
         return {{DType::int64, {kUnknown, op.rank(0)}}};
       },
       .lower =
           [](const Lowering& op) {
             return emit_all("find_true", {cast(op.input(0), DType::boolean)});
           }});
  table.push_back(
      {.name = "find_true",
       .inputs = {{"x"}},
       .internal = true,
       .infer = [](const Operands& op) { return rows_and_count(op.shape(0), op.rank(0)); },
       .bind = bind_nonzero});

  const auto described = [](InputSpec input, std::string_view doc) {
    input.doc = doc;
    return input;
  };
  const std::vector<InputSpec> inputs = {
      described({"boxes"},
                "(batch, boxes, 4): the two coordinates of a corner, and then those of the "
                "opposite one."),
      described({"scores"}, "(batch, classes, boxes)."), or_number("iou_threshold"),
      described(or_number("score_threshold", kOptional),
                "Only boxes with a higher score take part."),
      described(or_integers("max_per_class", kOptional),
                "The most boxes to keep for each class of each image.")};
  const AttributeSpec centered{"center_point_box", AttributeType::boolean, 0,
                               "A box is its center, and then its width and height."};
  table.push_back(
      {.name = "non_max_suppression",
       .doc = "The boxes that no better box of their class overlaps too much, as int64 rows "
              "`(image, class, box)`.\n"
              "For each class of each image, it goes from the highest score down, and keeps a box "
              "unless its intersection over union with one already kept is above `iou_threshold`. "
              "Of equal scores the earlier box comes first. The rows are in that order.",
       .inputs = inputs,
       .attributes = {centered},
       .order = "boxes, scores, iou_threshold, *",
       .traits = {Trait::counts_rows},
       .infer = [](const Operands& op) -> ValueTypes {
         room_for_boxes(op);
         return {{DType::int64, {kUnknown, 3}}};
       },
       .lower = lower_suppression});
  table.push_back(
      {.name = "suppress_boxes",
       .inputs = inputs,
       .attributes = {centered},
       .internal = true,
       .infer = [](const Operands& op) { return rows_and_count(room_for_boxes(op), 3); },
       .bind = bind_suppression});
}

}  // namespace hr::ops
