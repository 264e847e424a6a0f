// Indexing a tensor with integers and slices, by numpy's rules.
#pragma once

#include <cstdint>
#include <span>

#include "tensor/tensor.hpp"

namespace hr {

// start:stop:step. A step of 0 picks the one position `start`, and drops the axis.
struct AxisIndex {
  int64_t start;
  int64_t stop;
  int64_t step;
};

// `indices` are for the first axes. The result is on the tensor's device: a view if its elements
// are contiguous, and otherwise a copy.
Tensor index_tensor(const Tensor& tensor, std::span<const AxisIndex> indices);

}  // namespace hr
