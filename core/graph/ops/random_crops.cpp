// `random_crop` and `random_resized_crop`. In training they cut out a drawn box. Otherwise they are
// made of public ops, which is also how they reach ONNX.
#include <limits>

#include "graph/ops/augmentation.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0;
constexpr int64_t kLongestSide = 1 << 16;

// (height, width).
std::array<int64_t, 2> size_of_result(const Operands& op) {
  const Integers& size = op.attributes().integers("size");
  if (size.empty() || size.size() > 2) {
    fail(Code::value, "size must be one number or (height, width), but has ", size.size());
  }
  for (const int64_t side : size) {
    if (side < 1 || side > kLongestSide) {
      fail(Code::value, "size must be from 1 to ", kLongestSide, ", not ", side);
    }
  }
  return {size.front(), size.back()};
}

ValueTypes infer_sized(const Operands& op) {
  Shape y = image_shape(op);
  for (int axis = y.rank() - 2; const int64_t side : size_of_result(op)) {
    if (y[axis] == 0) fail(Code::shape, op.describe(kX), " has no pixels to crop");
    y[axis++] = side;
  }
  return {{op.dtype(kX), y}};
}

Attributes with_size(const Operands& op, Attributes settings) {
  const auto [height, width] = size_of_result(op);
  settings.set("height", height);
  settings.set("width", width);
  return settings;
}

// along(x, axis, size), for the rows and then for the columns.
template <class Along>
Term along_both_axes(const Lowering& op, Along along) {
  Term x = op.input(kX);
  for (int axis = x.rank() - 2; const int64_t size : size_of_result(op)) {
    if (x.shape()[axis] != size) x = along(op, x, axis, size);
    ++axis;
  }
  return x;
}

// ---- random_crop

// Left, top, right, bottom.
Integers padding_of(const Operands& op) {
  const Integers given =
      op.attributes().has("padding") ? op.attributes().integers("padding") : Integers{0};
  if (given.empty() || given.size() == 3 || given.size() > 4) {
    fail(Code::value, "padding must have 1, 2 or 4 numbers, but has ", given.size());
  }
  Integers padding;
  for (size_t side = 0; side < 4; ++side) {
    const int64_t amount = padding.emplace_back(given[side % given.size()]);
    if (amount < 0 || amount > kLongestSide) {
      fail(Code::value, "padding must be from 0 to ", kLongestSide, ", not ", amount);
    }
  }
  return padding;
}

PaddingMode padding_mode_of(const Operands& op) {
  return choice_among<PaddingMode>(kPaddingModes, op.attributes().text("padding_mode"));
}

void require_room(const Operands& op, int axis, int64_t size, int64_t before, int64_t after) {
  const int64_t extent = op.shape(kX)[op.rank(kX) + axis];
  if (!is_known(extent)) return;
  const char* const side = axis == -1 ? "width" : "height";
  const int64_t missing = std::max<int64_t>(size - before - after - extent, 0);
  if (missing > 0 && !op.attributes().flag("pad_if_needed")) {
    fail(Code::shape, "a crop of ", side, " ", size, " does not fit ", op.describe(kX),
         " with a padding of (", before, ", ", after, "); pad it more, or set pad_if_needed");
  }
  const PaddingMode mode = padding_mode_of(op);
  const int64_t most = mode == PaddingMode::reflect ? extent - 1 : extent;
  const int64_t widest = std::max(before, after) + missing;
  if ((mode == PaddingMode::reflect || mode == PaddingMode::symmetric) && widest > most) {
    fail(Code::shape, "the padding_mode ", quote(op.attributes().text("padding_mode")),
         " can add at most ", most, " to a side of the ", side, " of ", op.describe(kX), ", not ",
         widest);
  }
}

ValueTypes infer_crop(const Operands& op) {
  const ValueTypes types = infer_sized(op);
  const Integers padding = padding_of(op);
  const auto [height, width] = size_of_result(op);
  require_room(op, -2, height, padding[1], padding[3]);
  require_room(op, -1, width, padding[0], padding[2]);
  Graph().add_scalar(op.attributes().number("fill"), op.dtype(kX));  // Refuses one that cannot fit.
  return types;
}

// As torchvision's center_crop, which rounds the start to even, and pads more after than before.
Term centre_crop(const Lowering& op, Term x, int axis, int64_t size) {
  if (const int64_t length = x.shape()[axis]; length > size) {
    const int64_t start = (length - size) / 2 + ((length - size) % 4 == 3 ? 1 : 0);
    return slice(x, axis, start, start + size);
  }
  // The image is smaller than the crop, or may turn out to be.
  const Term last = extent(x, axis) - 1;
  const Term spare = last - static_cast<double>(size - 1);
  const Term rest = spare - spare / spare.scalar(4) * 4;
  const Term start =
      spare / spare.scalar(2) + cast(emit("equal", {rest, rest.scalar(3)}), DType::int64);
  const Term at = emit("arange", {x.integers({size})}) + start;
  const Term edge = emit("clip", {at, at.scalar(0), last});
  const auto take = [&](Term from) { return emit("take", {x, from}, {{"axis", axis}}); };
  switch (padding_mode_of(op)) {
    case PaddingMode::constant: break;
    case PaddingMode::edge: return take(edge);
    case PaddingMode::reflect: return take(edge * 2 - at);
    case PaddingMode::symmetric:
      return take(edge * 2 - at - emit("clip", {edge - at, at.scalar(-1), at.scalar(1)}));
  }
  const Term inside = emit("equal", {at, edge});
  return emit("where", {axis + 1 < x.rank() ? unsqueeze(inside, -1) : inside, take(edge),
                        x.scalar(op.attributes().number("fill"))});
}

Terms lower_crop(const Lowering& op) {
  if (!op.emitter().training()) return {along_both_axes(op, centre_crop)};
  const Terms box =
      draw_boxes(op, BoxDraw::Kind::crop, with_size(op, {{"padding", padding_of(op)}}));
  return {emit("crop_boxes", {op.input(kX), box[0], box[1]},
               with_size(op, op.attributes().only({"padding_mode", "fill"})))};
}

// ---- random_resized_crop

bool blends(const Operands& op) {
  return !op.attributes().text("interpolation").starts_with("nearest");
}

ValueTypes infer_resized_crop(const Operands& op) {
  require_scale_and_ratio(op.attributes(), std::numeric_limits<double>::infinity());
  if (blends(op) && op.dtype(kX) != DType::float32 && op.dtype(kX) != DType::uint8) {
    fail(Code::dtype, "'x' must be float32 or uint8 to be interpolated, but is ", op.dtype(kX),
         "; for a mask, set interpolation to 'nearest-exact'");
  }
  return infer_sized(op);
}

// Unlike `resize`, it takes any dtype. The arithmetic is that of copied_position.
Term resize_to_nearest(const Lowering& op, Term x, int axis, int64_t size) {
  const Term length = extent(x, axis);
  const Term outputs = cast(emit("arange", {x.integers({size})}), DType::float32);
  const Term scale = cast(length, DType::float32) / outputs.scalar(static_cast<double>(size));
  const double centre = op.attributes().text("interpolation") == "nearest" ? 0 : 0.5;
  const Term at = cast((outputs + centre) * scale, DType::int64);
  return emit("take", {x, emit("minimum", {at, length - 1})}, {{"axis", axis}});
}

// The settings are those of resampling_of.
Term resize_whole(const Lowering& op, Term x) {
  const auto [height, width] = size_of_result(op);
  const bool antialias = op.attributes().flag("antialias");
  return emit("resize", {x},
              {{"size", Integers{height, width}},
               {"axes", Integers{-2, -1}},
               {"mode", op.attributes().text("interpolation") == "bicubic" ? "cubic" : "linear"},
               {"antialias", antialias},
               {"exclude_outside", antialias},
               {"cubic_coeff_a", antialias ? -0.5 : -0.75}});
}

Term resize_drawn_box(const Lowering& op, Term x) {
  const Attributes& attributes = op.attributes();
  const Terms box =
      draw_boxes(op, BoxDraw::Kind::resized_crop,
                 attributes.only({"min_scale", "max_scale", "min_ratio", "max_ratio"}));
  return emit("crop_boxes", {x, box[0], box[1]},
              with_size(op, attributes.only({"interpolation", "antialias"})));
}

Terms lower_resized_crop(const Lowering& op) {
  const Term x = op.input(kX);
  const bool training = op.emitter().training();
  if (!blends(op)) {
    return {training ? resize_drawn_box(op, x) : along_both_axes(op, resize_to_nearest)};
  }
  const Term y = (training ? resize_drawn_box : resize_whole)(op, cast(x, DType::float32));
  if (x.dtype() == DType::float32) return {y};
  return {cast(emit("clip", {emit("round", {y}), y.scalar(0), y.scalar(255)}), DType::uint8)};
}

}  // namespace

void add_random_crops(Table& table) {
  using enum AttributeType;
  const InputSpec images{"x", kRequired, "(batch, ..., height, width)."};
  const AttributeSpec size{"size", integers_per_axis, {}, "The result's height and width."};
  table.push_back(
      {.name = "random_crop",
       .doc =
           "In training, pads each image and crops it at a random place. It takes any dtype.\n"
           "Outside training it is the centre crop. See [Augmentation](../guides/augmentation.md).",
       .inputs = {images},
       .attributes = {size,
                      optional_attribute("padding", integers,
                                         "One number for all sides, (left and right, top and "
                                         "bottom), or (left, top, right, bottom)."),
                      {"pad_if_needed", boolean, 0,
                       "Pads an image that is too small, on both sides."},
                      {"fill", number, 0.0, "What \"constant\" pads with."},
                      choice_attribute("padding_mode",
                                       {kPaddingModes.begin(), kPaddingModes.end()}),
                      seed_attribute()},
       .order = "x, size, padding, pad_if_needed, fill, padding_mode, *",
       .traits = {Trait::random},
       .infer = infer_crop,
       .lower = lower_crop});
  table.push_back(
      {.name = "random_resized_crop",
       .doc = "In training, crops a random part of each image and resizes that to `size`.\n"
              "Outside training it resizes the whole image. It takes float32 and uint8, and with a "
              "nearest `interpolation` any dtype. See [Augmentation](../guides/augmentation.md).",
       .inputs = {images},
       .attributes = {size,
                      {"min_scale", number, 0.08, "The range of the part's share of the area."},
                      {"max_scale", number, 1.0},
                      {"min_ratio", number, 3.0 / 4, "The range of its width over its height."},
                      {"max_ratio", number, 4.0 / 3},
                      choice_attribute("interpolation", {kCropFilters.begin(), kCropFilters.end()}),
                      {"antialias", boolean, 1, "Widens the filter by as much as an axis shrinks."},
                      seed_attribute()},
       .order = "x, size, scale(min_scale, max_scale), ratio(min_ratio, max_ratio), interpolation, "
                "antialias, *",
       .traits = {Trait::random},
       .infer = infer_resized_crop,
       .lower = lower_resized_crop});
}

}  // namespace hr::ops
