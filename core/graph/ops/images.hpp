// What the ops on images and signals share with the table of ops and with their exporters.
#pragma once

#include <vector>

#include "graph/operands.hpp"

namespace hr::ops {

void add_pixel_shuffle(std::vector<Op>& table);
void add_roi_align(std::vector<Op>& table);

// The axes that a node of `resize` or `dynamic_resize` works on, counted from the front.
Integers resized_axes(const Operands& op);

// The settings of an `stft` node, with their defaults worked out.
struct Framing {
  explicit Framing(const Operands& op);

  int64_t n_fft;
  int64_t hop;
  int64_t margin;  // What `center` adds at each end of the signal.
  int64_t bins;
  int64_t window;  // Its length.
};

}  // namespace hr::ops
