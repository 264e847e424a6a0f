#pragma once

#include <string>

#include "tensor/tensor.hpp"

namespace hr {

// "Tensor([1.5000, 2.0000], shape=(2,), dtype=float32, device='cpu')", with numbers and rows laid
// out as PyTorch prints them. It waits for the tensor's pending work.
std::string to_text(const Tensor& tensor);

}  // namespace hr
