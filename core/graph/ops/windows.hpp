// The geometry of convolutions and pools, from their attributes. They take 1D signals, of rank 3,
// 2D images, of rank 4, and 3D volumes, of rank 5.
#pragma once

#include <string_view>
#include <vector>

#include "graph/attributes.hpp"
#include "kernels/window.hpp"
#include "tensor/shape.hpp"

namespace hr::ops {

// One for each side.
using WindowAxes = std::vector<WindowAxis>;

// A shape by the roles of its axes. Any extent may be unknown.
struct Images {
  Images(const Shape& shape, Layout layout);

  Shape shape(Layout layout) const;

  // These images with the extents that the windows give.
  Images after(const WindowAxes& axes) const;

  int64_t batch;
  int64_t channels;
  Shape sides;  // (width), (height, width) or (depth, height, width).
};

// "(batch, channels, length)" and so on, for messages.
std::string_view shape_in_words(int axes);

// A boolean attribute that is true for channels_last.
Layout layout_attribute(const Attributes& attributes, std::string_view name);

// An attribute that has a number for each of `axes`, or one for all of them.
Shape per_axis(const Attributes& attributes, std::string_view name, int axes, int64_t least = 1);

// The same for convolutions and pools.
AttributeSpec padding_attribute();
AttributeSpec dilation_attribute();

// Reads these attributes, each of which may be absent:
//   stride     Absent means the kernel's size, as for a pool.
//   dilation
//   padding
//   output_padding  Is taken off the padding at the end, which may make that negative.
//   ceil_mode  Keeps a last window that is incomplete, unless it would begin in the padding.
// Refuses what is impossible. An unknown side gives an unknown output.
WindowAxes window_axes(const Attributes& attributes, const Shape& sides, const Shape& kernel);

// Of the last two axes, or the only one.
Window plane_of(const WindowAxes& axes);

// A transposed convolution undoes the shape of a convolution that has the same attributes. These
// are its attributes with `padding` as a pair for each axis, and `output_padding` as a number.
Attributes with_plain_padding(Attributes attributes, const Shape& kernel);

// The sides of its result. `attributes` come from the function above.
Shape transposed_sides(const Attributes& attributes, const Shape& sides, const Shape& kernel);

}  // namespace hr::ops
