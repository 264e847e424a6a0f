// What convolutions and pools share: batches of images, and a window that slides over them.
#pragma once

#include <cstdint>

namespace hr {

// (batch, channels, height, width), as the API has it, or (batch, height, width, channels).
enum class Layout : uint8_t { channels_first, channels_last };

// Tap t of output o reads position o * stride - before + t * dilation, which is padding if it lies
// outside [0, input). The default is the height of a 1D signal.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;  // As declared. A pool's ceil_mode may let the last window reach past it.
};

struct Window {
  WindowAxis height;
  WindowAxis width;
};

}  // namespace hr
