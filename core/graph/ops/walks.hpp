// Loops over tensors, in the forms that kernels take.
#pragma once

#include "kernels/types.hpp"
#include "tensor/shape.hpp"

namespace hr::ops {

// With as few axes as the strides allow.
Walk make_walk(const Shape& shape, const Strides& a, const Strides& b);

// The strides, along the axes of `full`, of a contiguous tensor that is broadcast to it.
Strides broadcast_strides(const Shape& shape, const Shape& full, int64_t element_size = 1);

// The axes [first, last) as one.
Axis around(const Shape& shape, int first, int last);

}  // namespace hr::ops
