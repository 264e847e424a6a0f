// The way into the CUDA back end. cuda/ implements it, or no_cuda/ in a build without nvcc.
#pragma once

#include <string>

#include "kernels/precision.hpp"
#include "tensor/device.hpp"

namespace hr {
struct Backend;
}  // namespace hr

namespace hr::cuda {

int device_count();

// Why device_count() is 0, and what to do about it. Empty otherwise.
const std::string& unavailable_reason();

// For an index below device_count(), as are the next two. Starts the card, and says why it cannot
// run this build's kernels and what to do about it. Empty if it can.
const std::string& obstacle(int index);

Device& device(int index);

// Loads cuBLAS, or says why it cannot, or that the card lacks the precision.
Backend& backend(int index, Precision precision);

// For a thread of Headrace's own that uses a GPU, and may still be running when the process ends.
void mark_background_thread();

// Waits a bounded time for those threads' calls to CUDA, and makes their later ones raise.
void shut_down();

}  // namespace hr::cuda
