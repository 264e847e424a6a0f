// The geometry of convolutions and pools, from their attributes. They take 1D signals, of rank 3,
// and 2D images, of rank 4.
#pragma once

#include <string_view>

#include "graph/attributes.hpp"
#include "kernels/window.hpp"
#include "tensor/shape.hpp"

namespace hr::ops {

// A shape by the roles of its axes. Any extent may be unknown.
struct Images {
  Images(const Shape& shape, Layout layout);

  Shape shape(Layout layout) const;

  // These images with the extents that `window` gives.
  Images after(const Window& window) const;

  int64_t batch;
  int64_t channels;
  Shape sides;  // (width), or (height, width).
};

// A boolean attribute that is true for channels_last.
Layout layout_attribute(const Attributes& attributes, std::string_view name);

// An attribute that has a positive number for each of `axes`, or one for all of them.
Shape per_axis(const Attributes& attributes, std::string_view name, int axes);

// The same for convolutions and pools.
AttributeSpec padding_attribute();
AttributeSpec dilation_attribute();

// Reads these attributes, each of which may be absent:
//   stride     Absent means the kernel's size, as for a pool.
//   dilation
//   padding
//   ceil_mode  Keeps a last window that is incomplete, unless it would begin in the padding.
// Refuses what is impossible. An unknown side gives an unknown output.
Window window_of(const Attributes& attributes, const Shape& sides, const Shape& kernel);

}  // namespace hr::ops
