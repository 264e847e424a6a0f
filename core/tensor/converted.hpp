#pragma once

#include "tensor/tensor.hpp"

namespace hr {

// A copy on the host, with each element cast to `dtype`. It waits for the tensor's pending work.
Tensor converted(const Tensor& tensor, DType dtype);

}  // namespace hr
