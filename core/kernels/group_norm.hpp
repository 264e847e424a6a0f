// Group normalization with channels last. With channels first a group is one row of a layer norm,
// so a back end with that layout needs no kernel.
#pragma once

#include <cstdint>

#include "kernels/functions.hpp"
#include "kernels/registry.hpp"

namespace hr {

// x and y are (batch, pixels, channels).
struct GroupNorm {
  int64_t batch = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
  int64_t groups = 0;  // They divide the channels.
  float eps = 0;
  Activation activation;
  const float* weight = nullptr;  // (channels), or null for ones.
  const float* bias = nullptr;    // (channels), or null for zeros.
};

namespace kernel {

inline constinit Kernel<void(const GroupNorm& norm, Input x, Output y)> group_norm{"group_norm"};

}  // namespace kernel

}  // namespace hr
