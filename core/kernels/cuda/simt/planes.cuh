#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/window.hpp"

namespace hr::cuda {

// Where the elements of a batch of images lie, in either layout.
struct Planes {
  struct Place {
    int64_t image;
    int64_t channel;
    int64_t pixel;
  };

  Planes(Layout layout, int64_t channel_count, int64_t pixel_count)
      : channels(channel_count),
        pixels(pixel_count),
        channel_stride(layout == Layout::channels_first ? pixels : 1),
        pixel_stride(layout == Layout::channels_first ? 1 : channels) {}

  __device__ int64_t offset(int64_t image, int64_t channel, int64_t pixel) const {
    return image * channels * pixels + channel * channel_stride + pixel * pixel_stride;
  }

  __device__ Place locate(int64_t offset) const {
    return {offset / (channels * pixels), offset / channel_stride % channels,
            offset / pixel_stride % pixels};
  }

  int64_t channels;
  int64_t pixels;
  int64_t channel_stride;
  int64_t pixel_stride;
};

}  // namespace hr::cuda
