#include "graph/ops/walks.hpp"

namespace hr::ops {

static_assert(Walk::kMaxAxes == kMaxRank);

Walk make_walk(const Shape& shape, const Strides& a, const Strides& b) {
  Walk walk{.count = shape.count()};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t extent = shape[axis];
    if (extent == 1) continue;
    const int last = walk.rank - 1;
    if (last >= 0 && walk.a_stride[last] == a[axis] * extent &&
        walk.b_stride[last] == b[axis] * extent) {
      walk.extent[last] *= extent;
    } else {
      walk.extent[walk.rank++] = extent;
    }
    walk.a_stride[walk.rank - 1] = a[axis];
    walk.b_stride[walk.rank - 1] = b[axis];
  }
  if (walk.rank == 0)
    return {.rank = 1, .count = 1, .extent = {1}, .a_stride = {1}, .b_stride = {1}};
  return walk;
}

Strides broadcast_strides(const Shape& shape, const Shape& full, int64_t element_size) {
  const Strides own = contiguous_strides(shape, element_size);
  Strides strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) strides[full.rank() - shape.rank() + axis] = own[axis];
  }
  return strides;
}

Axis around(const Shape& shape, int first, int last) {
  return {shape.axes(0, first).count(), shape.axes(first, last).count(),
          shape.axes(last, shape.rank()).count()};
}

}  // namespace hr::ops
