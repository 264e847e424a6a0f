// Cutting a box of its own out of each image of a batch, and bringing all the boxes to one size. A
// crop, a flip and a resized crop differ only in their boxes.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/resampling.hpp"

namespace hr {

// The rows or the columns of a box: [start, start + abs(length)), read backwards if `length` is
// negative. A tensor of them is (images, 2), of int64.
struct BoxSide {
  int64_t start;
  int64_t length;
};

// These are torchvision's, in the order of the attributes' choices.
enum class PaddingMode : uint8_t { constant, edge, reflect, symmetric };
enum class CropFilter : uint8_t { bilinear, bicubic, nearest, nearest_exact };

struct CropAxis {
  int64_t extent = 0;              // Of x.
  int64_t outputs = 0;             // Of y.
  const BoxSide* sides = nullptr;  // (images), on the device. Without them, the axis stays whole.
};

// x is (images, planes, rows.extent, columns.extent). y is not empty, and a plane of each of its
// images comes to fewer than 2^31 elements.
struct Cropping {
  int64_t images = 0;
  int64_t planes = 0;
  CropAxis rows;
  CropAxis columns;
  CropFilter filter = CropFilter::nearest;
  bool antialias = false;
  PaddingMode padding_mode = PaddingMode::constant;
  double fill = 0;
};

HR_PORTABLE BoxSide side_of(const CropAxis& axis, int64_t image) {
  return axis.sides != nullptr ? axis.sides[image] : BoxSide{0, axis.extent};
}

// The position in x that an output copies, or -1 for the fill. It is found in float32, as in
// PyTorch, since the rounding decides which position is the nearest.
HR_PORTABLE int64_t copied_position(const Cropping& crop, const CropAxis& axis, int64_t image,
                                    int64_t output) {
  const BoxSide side = side_of(axis, image);
  const int64_t length = side.length < 0 ? -side.length : side.length;
  int64_t offset = output;
  if (length != axis.outputs) {
    const float centre = crop.filter == CropFilter::nearest_exact ? 0.5F : 0;
    const float scale = static_cast<float>(length) / static_cast<float>(axis.outputs);
    offset = static_cast<int64_t>((static_cast<float>(output) + centre) * scale);
    offset = clamp_length(offset, length - 1);
  }
  const int64_t at = side.start + (side.length < 0 ? length - 1 - offset : offset);
  const int64_t edge = clamp_length(at, axis.extent - 1);
  if (at == edge) return at;
  switch (crop.padding_mode) {
    case PaddingMode::constant: return -1;
    case PaddingMode::edge: return edge;
    case PaddingMode::reflect: return 2 * edge - at;
    case PaddingMode::symmetric: break;
  }
  return 2 * edge - at + (at < edge ? -1 : 1);
}

// As torch.nn.functional.interpolate resizes `length` elements to `outputs`.
HR_PORTABLE Resampling resampling_of(const Cropping& crop, int64_t length, int64_t outputs) {
  return {.axis = {1, length, 1},
          .outputs = outputs,
          .scale = static_cast<float>(outputs) / static_cast<float>(length),
          .interpolation =
              crop.filter == CropFilter::bicubic ? Interpolation::cubic : Interpolation::linear,
          .exclude_outside = crop.antialias,
          .antialias = crop.antialias,
          .cubic_a = crop.antialias ? -0.5F : -0.75F};
}

// The taps along one axis for a whole batch, image after image. They count from each box's start.
template <class Context>
TapTable allocate_taps(Context& context, const Cropping& crop, const CropAxis& axis) {
  const int64_t width = most_taps(resampling_of(crop, axis.extent, axis.outputs));
  const int64_t count = crop.images * axis.outputs;
  return {context.template scratch<TapRun>(count), context.scratch(count * width), width};
}

HR_PORTABLE TapTable taps_of(const TapTable& batch, const CropAxis& axis, int64_t image) {
  const int64_t first = image * axis.outputs;
  return {batch.taps + first, batch.weights + first * batch.width, batch.width};
}

HR_PORTABLE void find_taps(const Cropping& crop, const CropAxis& axis, const TapTable& batch,
                           int64_t image, int64_t output) {
  find_taps(resampling_of(crop, side_of(axis, image).length, axis.outputs),
            taps_of(batch, axis, image), output);
}

namespace kernel {

// For the two nearest filters, on any dtype. A box may reach into the padding, but no further than
// one reflection of x.
inline constinit Kernel<void(const Cropping& crop, Input x, Output y)> copy_boxes{"copy_boxes"};

// For the other filters. Each box lies within x, is read forwards, and is not empty.
inline constinit Kernel<void(const Cropping& crop, Input x, Output y)> resample_boxes{
    "resample_boxes"};

}  // namespace kernel

}  // namespace hr
