// The way into the CUDA back end. cuda/ implements it, or no_cuda/ in a build without nvcc.
#pragma once

#include <string>

#include "kernels/kernels.hpp"
#include "tensor/device.hpp"

namespace hr::cuda {

int device_count();

// Why device_count() is 0, and what to do about it. Empty otherwise.
const std::string& unavailable_reason();

// For an index below device_count().
Device& device(int index);

// Loads cuBLAS, or says why it cannot.
Kernels& kernels(int index);

}  // namespace hr::cuda
