// Cutting a convolution's inputs into parts whose gradients can be added up independently.
#pragma once

#include "kernels/cpu/convolution/images.hpp"

namespace hr::cpu {

struct Band {
  Region inputs;  // Without its channels.
  Range outputs;  // The pixels whose windows may reach them, numbered through the batch. Not empty.
};

// Each image is cut between its rows, or between its columns if it has one row of windows. A window
// that spans a cut is computed on both sides of it. Every input gets its terms in the same order
// wherever the cuts are, so they may depend on the number of threads.
class Bands {
 public:
  // Each band will be `slices` tasks, of so many channels.
  Bands(const Convolution& conv, int64_t slices, int64_t channels);

  int64_t count() const { return batch_ * per_image_; }
  Band operator[](int64_t index) const;

 private:
  int64_t batch_;
  bool by_rows_;
  WindowAxis cut_;
  WindowAxis other_;
  int64_t overlap_;  // How many windows before a band's own can reach into it.
  int64_t per_image_;
};

}  // namespace hr::cpu
