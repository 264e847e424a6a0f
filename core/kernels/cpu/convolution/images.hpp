// Parts of a batch of images, as the channels-last pixels that the routines work on. Images that
// have channels first are transposed a part at a time, in the cache, and never as a whole.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/convolution.hpp"
#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/convolution/workspace.hpp"
#include "kernels/cpu/range.hpp"

namespace hr::cpu {

// A range cut into blocks of one size, but for the last.
struct Cut {
  Range whole;
  int64_t size;

  // As evenly as can be, into the fewest blocks that have at most about `most`, in whole `unit`s.
  static Cut evenly(Range whole, int64_t most, int64_t unit);

  int64_t count() const { return (whole.size + size - 1) / size; }
  Range operator[](int64_t index) const {
    return {whole.first + index * size, std::min(size, whole.size - index * size)};
  }
};

// The inputs, padding included, that the windows of `outputs` span.
inline Range inputs_of(const WindowAxis& axis, Range outputs) {
  return {outputs.first * axis.stride - axis.before,
          (outputs.size - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1};
}

// A stride, in floats, of an odd number of cache lines: rows that far apart use all of a cache.
inline int64_t odd_lines(int64_t floats) {
  return (floats + kLineFloats - 1) / kLineFloats * kLineFloats | kLineFloats;
}

// It lies within its image.
struct Region {
  int64_t image;
  Range rows;
  Range columns;
  Range channels;
};

struct Matrix {
  float* data;
  int64_t stride;
};

class Images {
 public:
  // `data` may be null, for a residual that is absent.
  static Images inputs(const Convolution& conv, const float* data);
  static Images outputs(const Convolution& conv, const float* data);

  // The same images, of which `data` holds only those from this pixel on. They are channels-last.
  Images from_pixel(int64_t first) const;

  // One channel of channels-first images, as images of its own. They are only for `copy`.
  Images plane(int64_t channel) const;

  // The same images, each times its own row of `factors`, which has one for each channel. They are
  // channels-last, and only for `read_matrix`.
  Images gated(MatrixOperand factors) const;

  bool in_place() const { return layout_ == Layout::channels_last; }
  float* data() const { return data_; }
  int64_t height() const { return height_; }
  int64_t width() const { return width_; }

  // What windows see of one image.
  Region seen_by(const Window& window, const Region& outputs) const;

  // Where to compute a region, which is complete after `write`.
  Pixels place(const Region& region, Buffer buffer) const;
  void write(const Region& region, const Pixels& pixels) const;

  // Its elements, with the same strides as `place` gives. They are not to be written.
  Pixels read(const Region& region, Buffer buffer) const;

  // The same into any memory.
  void copy(const Region& region, const Pixels& to) const;

  // The same three for (pixels, channels), where pixels are numbered through the batch.
  Matrix place_matrix(Range pixels, Range channels, Buffer buffer) const;
  void write_matrix(Range pixels, Range channels, Matrix matrix) const;
  MatrixOperand read_matrix(Range pixels, Range channels, Buffer buffer) const;

 private:
  Images(const float* data, Layout layout, int64_t channels, int64_t height, int64_t width);

  // Transposes between the planes and a copy of these pixels, which may be in several images.
  enum class Direction : uint8_t { read, write };
  void transpose(Direction direction, Range pixels, Range channels, Matrix copy) const;
  void transpose(Direction direction, const Region& region, const Pixels& copy) const;

  float* data_;
  Layout layout_;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
  int64_t image_stride_;
  int64_t first_pixel_ = 0;
  MatrixOperand gate_;
};

Finish from_channel(Finish finish, int64_t channel);
Epilogue epilogue_of(const Finish& finish, Matrix y);
void fill_with_zeros(const Pixels& pixels);

// In place, for sums that were added up in memory. The scale and the bias come together.
void apply_finish(const Finish& finish, const Pixels& sums);

// The output of a pass, and what is done to it.
struct Target {
  Images y;
  Images residual;
  Finish finish;  // For all channels.

  // The same for one region, whose residual it reads.
  Finish finish_for(const Region& region) const;
  Finish finish_for(Range pixels, Range channels) const;
};

}  // namespace hr::cpu
