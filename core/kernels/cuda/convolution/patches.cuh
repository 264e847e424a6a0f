// The matrix that im2col would build, with a row for each tap of a filter and a column for each
// output pixel. It is never stored: kernels read its elements from the images.
#pragma once

#include <cstdint>

#include "kernels/cuda/simt/divisor.cuh"
#include "kernels/cuda/simt/intrinsics.cuh"
#include "kernels/window.hpp"

namespace hr::cuda {

// A pixel's or a tap's share of an input position. Offsets wrap where that is in the padding.
struct Site {
  uint32_t offset;
  int y;
  int x;
};

struct Pixel {
  int image;
  int y;
  int x;
};

class Patches {
 public:
  // `images` has `channels` in all. The window's paddings may be negative.
  Patches(const float* images, int64_t channels, const Window& window)
      : images_(images),
        height_(window.height),
        width_(window.width),
        plane_(static_cast<uint32_t>(window.height.input * window.width.input)),
        image_(static_cast<uint32_t>(channels * plane_)),
        pixels_(window.height.output * window.width.output),
        pixel_columns_(window.width.output),
        taps_(window.height.kernel * window.width.kernel),
        tap_columns_(window.width.kernel) {}

  // That lies y rows and x columns from the element `start`.
  __device__ Site site(uint32_t start, int y, int x) const {
    return {start + y * width_.input + x, y, x};
  }

  // Pixels are counted through the whole batch.
  __device__ Pixel pixel(int index) const {
    const auto [image, place] = pixels_.divide(index);
    const auto [y, x] = pixel_columns_.divide(place);
    return {image, y, x};
  }

  __device__ Site site_of(Pixel pixel) const {
    return site(pixel.image * image_, pixel.y * height_.stride - height_.before,
                pixel.x * width_.stride - width_.before);
  }

  // Taps are counted through all the channels.
  __device__ Site site_of_tap(int index) const {
    const auto [channel, place] = taps_.divide(index);
    const auto [y, x] = tap_columns_.divide(place);
    return site(channel * plane_, y * height_.dilation, x * width_.dilation);
  }

  // The element's offset, or -1 in the padding.
  __device__ int offset_of(Site pixel, Site tap) const {
    return is_inside(pixel, tap) ? static_cast<int>(pixel.offset + tap.offset) : -1;
  }

  // Zero in the padding, and unless `wanted`.
  __device__ float at(Site pixel, Site tap, bool wanted = true) const {
    const bool inside = is_inside(pixel, tap);
    return load_if(wanted && inside, images_ + (pixel.offset + tap.offset));
  }

 private:
  __device__ bool is_inside(Site pixel, Site tap) const {
    const uint32_t y = pixel.y + tap.y;  // A negative one wraps, and is too large.
    const uint32_t x = pixel.x + tap.x;
    return y < height_.input && x < width_.input;
  }

  struct Side {
    explicit Side(const WindowAxis& axis)
        : input(static_cast<uint32_t>(axis.input)),
          stride(static_cast<int>(axis.stride)),
          dilation(static_cast<int>(axis.dilation)),
          before(static_cast<int>(axis.before)) {}

    uint32_t input;
    int stride;
    int dilation;
    int before;
  };

  const float* images_;
  Side height_;
  Side width_;
  uint32_t plane_;
  uint32_t image_;
  Divisor pixels_;
  Divisor pixel_columns_;
  Divisor taps_;
  Divisor tap_columns_;
};

}  // namespace hr::cuda
