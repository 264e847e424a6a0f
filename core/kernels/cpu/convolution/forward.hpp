// The forward pass of the layers that do without Winograd. Each class holds a layer's packed
// filters, and computes any part of its result in the calling task. An element has the same bits
// whichever part it is in. `pixels` are outputs, numbered through the batch.
#pragma once

#include "kernels/cpu/convolution/groups.hpp"

namespace hr::cpu {

class BlockWindows;

// Whether threads share out a layer's pixels, and not its channels. Layers of one size agree on it,
// so that each thread finds most of its inputs in its own cache.
inline bool shares_out_pixels(const Convolution& conv) {
  constexpr int64_t kLeastPixels = 80;  // They pay for fetching all the weights.
  return output_pixels(conv) >= kLeastPixels * threads_for(conv);
}

// Any layer, as the product of its windows and panels of its filters.
class DirectForward {
 public:
  DirectForward(const Convolution& conv, const float* weights, KernelContext& context);

  // Of a block that `compute` works on at a time.
  int64_t most_pixels() const;
  int64_t panel_count() const { return panels_.count(); }
  void compute(const Images& x, Range pixels, Range panels, const Target& target) const;

 private:
  // `slice` is counted within the group.
  int64_t offset_of(int64_t panel, int64_t slice) const;
  int64_t width_of(int64_t panel) const;
  void multiply_group(BlockWindows& windows, Range pixels, Range panels,
                      const Target& target) const;

  const Convolution& conv_;
  GroupCut slices_;
  GroupCut panels_;
  const float* filters_;  // (panels, slices, taps, channels of the slice, width of the panel).
};

// Whether each vector of output channels depends only on the same vector of input channels, as in
// a depthwise layer.
bool has_narrow_groups(const Convolution& conv);

// Such a layer. `channels` are whole groups.
class DepthwiseForward {
 public:
  DepthwiseForward(const Convolution& conv, const float* weights, KernelContext& context);

  void compute(const Images& x, Range pixels, Range channels, const Target& target) const;

 private:
  const Convolution& conv_;
  const float* taps_;
};

void convolve_directly(const Convolution& conv, const Images& x, const float* weights,
                       const Target& target, KernelContext& context);

}  // namespace hr::cpu
