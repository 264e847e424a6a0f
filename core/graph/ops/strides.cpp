#include "graph/ops/strides.hpp"

namespace hr::ops {

StridedLoop strided_loop(const Shape& shape, const Strides& a, const Strides& b) {
  StridedLoop loop{.count = shape.count()};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t extent = shape[axis];
    if (extent == 1) continue;
    const int last = loop.rank - 1;
    if (last >= 0 && loop.a_stride[last] == a[axis] * extent &&
        loop.b_stride[last] == b[axis] * extent) {
      loop.extent[last] *= extent;
    } else {
      loop.extent[loop.rank++] = extent;
    }
    loop.a_stride[loop.rank - 1] = a[axis];
    loop.b_stride[loop.rank - 1] = b[axis];
  }
  if (loop.rank == 0)
    return {.rank = 1, .count = 1, .extent = {1}, .a_stride = {1}, .b_stride = {1}};
  return loop;
}

Strides broadcast_strides(const Shape& shape, const Strides& own, const Shape& full) {
  Strides strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) strides[full.rank() - shape.rank() + axis] = own[axis];
  }
  return strides;
}

bool same_strides(const Shape& shape, const Strides& a, const Strides& b) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1 && a[axis] != b[axis]) return shape.count() == 0;
  }
  return true;
}

// Each new axis must lie within one run of old axes that a single stride steps through.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& own,
                                        const Shape& other) {
  if (shape.count() == 0) return contiguous_strides(other);
  const StridedLoop runs = strided_loop(shape, own, own);
  Strides strides{};
  int run = runs.rank - 1;
  int64_t passed = 1;  // Of the run's extent, by the new axes after this one.
  for (int axis = other.rank() - 1; axis >= 0; --axis) {
    if (other[axis] == 1) continue;
    if (passed == runs.extent[run]) {
      --run;
      passed = 1;
    }
    strides[axis] = runs.a_stride[run] * passed;
    passed *= other[axis];
    if (runs.extent[run] % passed != 0) return std::nullopt;
  }
  return strides;
}

Axis around(const Shape& shape, int first, int last) {
  return {shape.axes(0, first).count(), shape.axes(first, last).count(),
          shape.axes(last, shape.rank()).count()};
}

}  // namespace hr::ops
