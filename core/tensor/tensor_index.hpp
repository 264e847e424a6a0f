// Indexing a tensor with integers and slices, by numpy's rules.
#pragma once

#include <span>

#include "tensor/subscript.hpp"
#include "tensor/tensor.hpp"

namespace hr {

// No subscript may have a value. The result is on the tensor's device: a view if its elements are
// contiguous, and otherwise a copy.
Tensor index_tensor(const Tensor& tensor, std::span<const Subscript> subscripts);

}  // namespace hr
