// The primitives behind augmentation: `draw_boxes` picks a box in each image, and `crop_boxes` cuts
// those out.
#include <cmath>
#include <numeric>

#include "graph/ops/augmentation.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kRows = 1, kColumns = 2;

// ---- draw_boxes

ValueTypes infer_sides(const Operands& op) {
  const ValueType sides{DType::int64, {op.shape(kX)[0], 2}};
  return {sides, sides};
}

// The image along one of its last two axes, with the padding (before, after).
BoxSide room_along(const Operands& op, int axis, int64_t size, int64_t before, int64_t after) {
  const int64_t padded = before + op.shape(kX)[op.rank(kX) + axis] + after;
  const int64_t missing = std::max<int64_t>(size - padded, 0);  // It is added to both sides.
  return {-before - missing, padded + 2 * missing};
}

Launch bind_draw(Binder& op) {
  const Attributes& attributes = op.attributes();
  const Integers& padding = attributes.integers("padding");
  const int64_t height = attributes.integer("height");
  const int64_t width = attributes.integer("width");
  const BoxDraw draw{.kind = static_cast<BoxDraw::Kind>(attributes.integer("kind")),
                     .room = {room_along(op, -2, height, padding[1], padding[3]),
                              room_along(op, -1, width, padding[0], padding[2])},
                     .height = height,
                     .width = width,
                     .p = attributes.number("p"),
                     .min_scale = attributes.number("min_scale"),
                     .max_scale = attributes.number("max_scale"),
                     .min_ratio = attributes.number("min_ratio"),
                     .max_ratio = attributes.number("max_ratio")};
  op.binding.random = true;
  return
      [draw, images = op.shape(kX)[0], stream = attributes.integer("stream")](const Frame& frame) {
        const auto sides = [&](int output) {
          return reinterpret_cast<BoxSide*>(frame.out(output).as<int64_t>());
        };
        kernel::draw_boxes(frame, draw, images, frame.random_key(), stream, sides(0), sides(1));
      };
}

// ---- crop_boxes

ValueTypes infer_cropped(const Operands& op) {
  Shape y = op.shape(kX);
  int64_t& height = y[y.rank() - 2];
  int64_t& width = y[y.rank() - 1];
  if (op.attributes().has("height")) height = op.attributes().integer("height");
  if (op.attributes().has("width")) width = op.attributes().integer("width");
  if (const Shape pixels{y[0], height, width}; pixels.known() && pixels.count() > INT32_MAX) {
    fail(Code::shape, "a batch may have ", INT32_MAX, " pixels, but this one would have ", pixels);
  }
  return {{op.dtype(kX), y}};
}

Launch bind_crop(const Binder& op) {
  const Shape x = op.shape(kX);
  const Shape y = op.output_shape();
  if (y.count() == 0) return [](const Frame&) {};
  const Attributes& attributes = op.attributes();
  const int last = x.rank() - 1;
  const Cropping settings{
      .images = y[0],
      .planes = y.count() / (y[0] * y[last - 1] * y[last]),
      .rows = {x[last - 1], y[last - 1]},
      .columns = {x[last], y[last]},
      .filter = choice_among<CropFilter>(kCropFilters, attributes.text("interpolation")),
      .antialias = attributes.flag("antialias"),
      .padding_mode = choice_among<PaddingMode>(kPaddingModes, attributes.text("padding_mode")),
      .fill = attributes.number("fill")};
  return [settings](const Frame& frame) {
    Cropping crop = settings;
    crop.rows.sides = reinterpret_cast<const BoxSide*>(frame.in(kRows).as<int64_t>());
    crop.columns.sides = reinterpret_cast<const BoxSide*>(frame.in(kColumns).as<int64_t>());
    const bool blends = crop.filter == CropFilter::bilinear || crop.filter == CropFilter::bicubic;
    (blends ? kernel::resample_boxes : kernel::copy_boxes)(frame, crop, frame.in(kX), frame.out());
  };
}

// (batch, 1..., outputs, extent): each output's share of each position along one axis of x. That is
// the same crop, of the rows of an identity matrix.
Term crop_matrices(const Backprop& op, int sides, std::string_view size) {
  const Term x = op.input(kX);
  const Term length = extent(x, x.rank() - (sides == kRows ? 2 : 1));
  const Term steps = emit("arange", {length});
  const Term identity = cast(emit("equal", {unsqueeze(steps, -1), steps}), x.dtype());
  const Term batch = emit("broadcast_to", {identity, concatenate({extent(x, 0), length, length})});
  Attributes settings = op.attributes().only({"interpolation", "antialias", "padding_mode"});
  if (op.attributes().has(size)) settings.set("height", op.attributes().integer(size));
  const Term matrices = emit("crop_boxes", {batch, op.input(sides)}, settings);
  return per_image(cast(matrices, DType::float32), x.rank());
}

// Images seldom need a gradient, so it has no kernel. y is R x C', and so dx is R' dy C.
void crop_gradient(Backprop& op) {
  Term dx = cast(op.output_gradient(), DType::float32);
  if (op.has(kColumns)) dx = emit("matmul", {dx, crop_matrices(op, kColumns, "width")});
  if (op.has(kRows)) {
    Integers axes(dx.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes[dx.rank() - 2], axes[dx.rank() - 1]);
    const Term matrices = crop_matrices(op, kRows, "height");
    dx = emit("matmul", {emit("transpose", {matrices}, {{"axes", axes}}), dx});
  }
  op.give(kX, cast(dx, op.dtype(kX)));
}

}  // namespace

Shape image_shape(const Operands& op) {
  if (op.rank(kX) < 3) {
    fail(Code::shape, op.describe(kX), " must be a batch of images: (batch, ..., height, width)");
  }
  return op.shape(kX);
}

AttributeSpec seed_attribute() {
  return optional_attribute(
      "seed", AttributeType::integer,
      "Layers of this op with equal seeds draw the same numbers in a step, as "
      "an image and its mask need. Without one, a layer draws for itself.");
}

int64_t augmentation_stream(const Lowering& op) {
  if (!op.attributes().has("seed")) return op.random_stream(0);
  const uint64_t shared = derive_key(op.attributes().integer("seed"), op.node().op->name);
  return static_cast<int64_t>(shared ^ op.emitter().step_key);
}

void require_scale_and_ratio(const Attributes& attributes, double largest_scale) {
  const auto is_range = [](double min, double max) { return min <= max && std::isfinite(max); };
  const double min_scale = attributes.number("min_scale");
  const double max_scale = attributes.number("max_scale");
  if (!is_range(min_scale, max_scale) || min_scale < 0) {
    fail(Code::value, "scale must be a finite range (min, max) that starts at 0 or above, not (",
         min_scale, ", ", max_scale, ")");
  }
  if (max_scale > largest_scale) {
    fail(Code::value, "scale must end at ", largest_scale, " or below, not at ", max_scale);
  }
  const double min_ratio = attributes.number("min_ratio");
  const double max_ratio = attributes.number("max_ratio");
  if (!is_range(min_ratio, max_ratio) || min_ratio <= 0) {
    fail(Code::value, "ratio must be a finite range (min, max) that starts above 0, not (",
         min_ratio, ", ", max_ratio, ")");
  }
}

Terms draw_boxes(const Lowering& op, BoxDraw::Kind kind, Attributes settings) {
  settings.set("kind", static_cast<int64_t>(kind));
  settings.set("stream", augmentation_stream(op));
  return emit_all("draw_boxes", {op.input(kX)}, settings);
}

void add_boxes(Table& table) {
  using enum AttributeType;
  table.push_back({.name = "draw_boxes",
                   .inputs = {{"x", kShapeOnly}},
                   .attributes = {{"kind", integer},
                                  {"stream", integer},
                                  {"height", integer, 0},
                                  {"width", integer, 0},
                                  {"padding", integers, Integers(4)},  // Left, top, right, bottom.
                                  {"p", number, 1.0},
                                  {"min_scale", number, 1.0},
                                  {"max_scale", number, 1.0},
                                  {"min_ratio", number, 1.0},
                                  {"max_ratio", number, 1.0}},
                   .results = "rows, columns",
                   .internal = true,
                   .traits = {Trait::random},
                   .infer = infer_sides,
                   .bind = bind_draw});
  table.push_back({.name = "crop_boxes",
                   .inputs = {{"x"}, {"rows", kOptional}, {"columns", kOptional}},
                   .attributes = {optional_attribute("height", integer),
                                  optional_attribute("width", integer),
                                  {"interpolation", string, "nearest"},
                                  {"antialias", boolean, 0},
                                  {"padding_mode", string, "constant"},
                                  {"fill", number, 0.0}},
                   .internal = true,
                   .infer = infer_cropped,
                   .bind = bind_crop,
                   .gradient = crop_gradient});
}

}  // namespace hr::ops
