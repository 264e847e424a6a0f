// Where device names resolve.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/precision.hpp"
#include "tensor/device.hpp"

namespace hr {

struct Backend;

// "cpu", then "cuda:0" and so on.
const std::vector<std::string>& device_names();

// Also takes "cuda" and "auto". Only "auto" ever falls back to the CPU.
Device& find_device(std::string_view name);

// The device of the process that is the `local_rank`-th on its machine: the GPUs are dealt out in
// turn. The CPU if there is none, or if that one cannot run this build's kernels.
Device& device_for(int local_rank);

// Why "auto" is the CPU, and what to do about it. Empty if it is not. It starts that GPU.
const char* why_no_gpu();

// Makes "cuda" and "auto" mean that device. No GPU is touched until one is asked for.
void set_local_rank(int local_rank);

// Loads what the device's kernels need, or says why it cannot.
Backend& backend_of(const Device& device, Precision precision = Precision::float32);

}  // namespace hr
