// Loops over tensors, in the forms that kernels take.
#pragma once

#include <optional>

#include "kernels/strided.hpp"
#include "kernels/types.hpp"
#include "tensor/shape.hpp"

namespace hr::ops {

// With as few axes as the strides allow.
StridedLoop strided_loop(const Shape& shape, const Strides& a, const Strides& b);

// The strides, along the axes of `full`, of a tensor that is broadcast to it.
Strides broadcast_strides(const Shape& shape, const Strides& own, const Shape& full);

// Whether they reach the same elements. An axis of extent 1 may have any stride.
bool same_strides(const Shape& shape, const Strides& a, const Strides& b);

inline bool is_contiguous(const Shape& shape, const Strides& strides) {
  return same_strides(shape, strides, contiguous_strides(shape));
}

// The strides of the same elements in another shape, if there are any.
std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& own, const Shape& other);

// The axes [first, last) as one.
Axis around(const Shape& shape, int first, int last);

}  // namespace hr::ops
