// Where the windows of a block of outputs lie, as WindowProduct takes them. Channels-last inputs
// are read in place, unless a window hangs over their edge. Otherwise what the block sees is copied
// into the cache with its padding: each input once, not once for each window that holds it.
#pragma once

#include "kernels/cpu/convolution/algorithms.hpp"

namespace hr::cpu {

class BlockWindows {
 public:
  // `pixels` are outputs, numbered through the batch. `read` will be given up to `most_channels`.
  BlockWindows(const Convolution& conv, const Images& x, Range pixels, int64_t most_channels);

  // The left operand, for these channels. It lasts until the next call.
  WindowProduct read(Range channels);

 private:
  // From one window to the next along an axis, and from one tap to the next, in positions.
  struct Steps {
    int64_t output;
    int64_t tap;

    static Steps in_copy(const WindowAxis& axis, int64_t most_outputs, int64_t slack);
    int64_t span(const WindowAxis& axis, int64_t outputs) const;
    template <class Visit>
    void for_each_stretch(const WindowAxis& axis, Range outputs, Visit visit) const;
  };

  void for_each_part(FunctionRef<void(Region, int64_t)> visit) const;
  void lay_out_copy(int64_t rows, int64_t columns, int64_t channels);
  void find_corners();
  void find_offsets(int64_t channels, int64_t row_stride, int64_t pixel_stride);
  void copy(const Images& x, Range channels, float* top) const;

  const Convolution& conv_;
  const Images& x_;
  Range pixels_;
  Steps down_;
  Steps across_;
  bool padded_ = false;
  Pixels copy_;  // The block's rectangles, one below the other. Without data, there is no copy.
  int64_t channel_stride_ = 1;
  int64_t* corners_;
  int64_t* offsets_;
  int64_t last_channels_ = 0;  // As many again lie in the same way.
};

}  // namespace hr::cpu
