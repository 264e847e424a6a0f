// A sweep over images with channels last, which are a matrix with a row for each pixel.
#pragma once

#include <algorithm>

#include "kernels/cuda/convolution/epilogue.cuh"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/cuda/convolution/patches.cuh"

namespace hr::cuda {

class PixelRows {
 public:
  explicit PixelRows(const FilterSweep& sweep)
      : patches_(nullptr, 1, {sweep.height.axis, sweep.width.axis}),
        height_(sweep.height),
        width_(sweep.width),
        taps_across_(sweep.width.axis.kernel),
        kernel_width_(sweep.conv.window.width.kernel),
        to_width_(sweep.backward ? sweep.conv.window.width.input : sweep.conv.window.width.output),
        to_pixels_(sweep.backward ? input_pixels(sweep.conv) : output_pixels(sweep.conv)) {}

  // In one image: those that the sweep reads, those that it makes, and those that it makes them
  // among.
  int64_t from_pixels() const { return height_.axis.input * width_.axis.input; }
  int64_t pixels() const { return height_.axis.output * width_.axis.output; }
  int64_t to_pixels() const { return to_pixels_; }

  __host__ __device__ int taps() const {
    return static_cast<int>(height_.axis.kernel * width_.axis.kernel);
  }

  // The pixels that it makes are counted through a run of images.
  __device__ Site site_of(int pixel) const { return patches_.site_of(patches_.pixel(pixel)); }

  // The row that a tap reads, or -1 in the padding.
  __device__ int source_row(Site pixel, int tap) const {
    return patches_.offset_of(pixel, patches_.site_of_tap(tap));
  }

  __device__ int64_t target_row(int pixel) const {
    const auto [image, y, x] = patches_.pixel(pixel);
    return image * to_pixels_ + (height_.first_output + y * height_.output_step) * to_width_ +
           width_.first_output + x * width_.output_step;
  }

  // Where a tap of the sweep lies among those of the whole kernel.
  __device__ int64_t kernel_tap(int tap) const {
    const auto [y, x] = taps_across_.divide(tap);
    return (height_.first_tap + y * height_.tap_step) * kernel_width_ + width_.first_tap +
           x * width_.tap_step;
  }

 private:
  Patches patches_;
  WindowPhase height_;
  WindowPhase width_;
  Divisor taps_across_;
  int64_t kernel_width_;
  int64_t to_width_;
  int64_t to_pixels_;
};

// Calls visit(first, count) for runs of images that a kernel can count in 32 bits.
template <class Visit>
void for_each_run_of_images(const Convolution& conv, Visit visit) {
  const int64_t at_once = images_at_once(conv);
  for (int64_t first = 0; first < conv.batch; first += at_once)
    visit(first, std::min(at_once, conv.batch - first));
}

}  // namespace hr::cuda
