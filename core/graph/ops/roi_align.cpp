// Cutting boxes out of feature maps. It lowers to `align_boxes`, in the back end's own layout.
#include "kernels/roi_align.hpp"

#include "graph/ops/channels.hpp"
#include "graph/ops/images.hpp"
#include "graph/ops/windows.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kBoxes = 1, kIndices = 2, kOutputGradient = 3;

// The public op has no such attribute.
Layout layout_of(const Operands& op) {
  return op.attributes().has("channels_last") ? layout_attribute(op.attributes(), "channels_last")
                                              : Layout::channels_first;
}

ValueTypes infer(const Operands& op) {
  if (op.float_shape(kX).rank() != 4) {
    fail(Code::shape, op.describe(kX), " must be (batch, channels, height, width)");
  }
  Images y(op.shape(kX), layout_of(op));
  if (std::ranges::count(y.sides, 0) > 0) {
    fail(Code::shape, "there is nothing to sample in ", op.describe(kX));
  }
  op.require_integers(kIndices);
  const std::optional<Shape> boxes = op.rank(kIndices) == 1
                                         ? unify(op.float_shape(kBoxes), {op.shape(kIndices)[0], 4})
                                         : std::nullopt;
  if (!boxes) {
    fail(Code::shape, op.describe(kBoxes), " and ", op.describe(kIndices),
         " must be (count, 4) and (count)");
  }
  require_not_negative(op, "spatial_scale");
  if (const int64_t ratio = op.attributes().integer("sampling_ratio"); ratio > kMostRoiSamples) {
    fail(Code::value, "sampling_ratio must be at most ", kMostRoiSamples, ", not ", ratio);
  }
  y.batch = (*boxes)[0];
  y.sides = per_axis(op.attributes(), "output_size", 2);
  return floats(y.shape(layout_of(op)));
}

Terms lower(const Lowering& op) {
  Attributes settings = op.attributes();
  settings.set("channels_last", op.emitter().layout() == Layout::channels_last);
  const Term indices = cast(op.input(kIndices), DType::int64);
  return {from_own_layout(
      emit("align_boxes", {to_own_layout(op.input(kX)), op.input(kBoxes), indices}, settings))};
}

RoiAlign sizes_of(const Binder& op) {
  const Images x(op.shape(kX), layout_of(op));
  const Shape bins = per_axis(op.attributes(), "output_size", 2);
  return {.batch = x.batch,
          .channels = x.channels,
          .count = op.shape(kIndices)[0],
          .height = {x.sides[0], bins[0], 1},
          .width = {x.sides[1], bins[1], 0},
          .samples = std::max<int64_t>(op.attributes().integer("sampling_ratio"), 0),
          .scale = float_attribute(op, "spatial_scale"),
          .aligned = op.attributes().flag("aligned")};
}

RoiAlign with_boxes(RoiAlign roi, const Frame& frame) {
  roi.boxes = frame.in(kBoxes);
  roi.images = frame.in(kIndices);
  return roi;
}

Launch bind_forward(Binder& op) {
  return [sizes = sizes_of(op), site = op.add_fault_site("batch index")](const Frame& frame) {
    kernel::roi_align(frame, with_boxes(sizes, frame), frame.in(kX), frame.out(), frame.sink(site));
  };
}

Launch bind_backward(const Binder& op) {
  return [sizes = sizes_of(op)](const Frame& frame) {
    kernel::roi_align_gradient(frame, with_boxes(sizes, frame), frame.in(kOutputGradient),
                               frame.out());
  };
}

void gradient(Backprop& op) {
  op.give(kX, emit("align_boxes_gradient",
                   {op.input(kX), op.input(kBoxes), op.input(kIndices), op.output_gradient()},
                   op.attributes()));
}

}  // namespace

void add_roi_align(Table& table) {
  using enum AttributeType;
  std::vector<AttributeSpec> settings = {
      {"output_size", integers_per_axis},
      {"spatial_scale", number, 1.0, "Takes the boxes' coordinates to pixels of `x`."},
      {"sampling_ratio", integer, -1,
       "The samples along each side of a bin, up to 4096. Unless it is positive, there is one for "
       "each pixel that the bin spans."},
      {"aligned", boolean, 0, "Puts the centre of the first pixel at 0.5, instead of at 0."}};
  table.push_back(
      {.name = "roi_align",
       .doc =
           "Cuts boxes out of images, each as a grid of `output_size` bins, as torchvision does.\n"
           "A bin is the mean of bilinear samples. The result is (boxes, channels, rows, columns), "
           "and only `x` has a gradient.",
       .inputs = {{"x"},
                  {"boxes", kRequired, "(boxes, 4): the left, top, right and bottom of each."},
                  {"batch_indices", kRequired, "(boxes): the image that each is in."}},
       .attributes = settings,
       .order = "x, boxes, batch_indices, output_size, *",
       .traits = {Trait::costly},
       .infer = infer,
       .lower = lower});
  settings.push_back({"channels_last", boolean});
  table.push_back({.name = "align_boxes",
                   .inputs = {{"x"}, {"boxes"}, {"batch_indices"}},
                   .attributes = settings,
                   .internal = true,
                   .infer = infer,
                   .bind = bind_forward,
                   .gradient = gradient});
  table.push_back({.name = "align_boxes_gradient",
                   .inputs = {{"x", kShapeOnly}, {"boxes"}, {"batch_indices"}, {"dy"}},
                   .attributes = settings,
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_backward});
}

}  // namespace hr::ops
