// How the passes of direct convolution cut a layer's channels and filters.
#pragma once

#include "kernels/cpu/convolution/algorithms.hpp"

namespace hr::cpu {

// The channels of each group, cut alike into blocks, which are numbered through the groups.
struct GroupCut {
  Cut group;  // The first.
  int64_t groups;

  int64_t per_group() const { return group.count(); }
  int64_t count() const { return groups * per_group(); }
  Range operator[](int64_t index) const {
    const Range block = group[index % per_group()];
    return {index / per_group() * group.whole.size + block.first, block.size};
  }
};

// Of the input channels, so that a slice's patches are about `floats` long.
inline GroupCut slices_of(const Convolution& conv, int64_t floats) {
  return {Cut::evenly({0, conv.in_channels / conv.groups}, floats / taps_of(conv), kLineFloats),
          conv.groups};
}

// Some `channels` of a group, of some filters, reordered as a patch is: (filters, taps, channels).
MatrixOperand in_patch_order(const Convolution& conv, const float* weights, Range channels,
                             Range filters);

// Of a block whose inputs, of so many floats for each pixel, are to stay in L2.
inline int64_t pixels_per_block(int64_t floats) {
  constexpr int64_t kBlockFloats = 96 << 10;
  return std::clamp<int64_t>(kBlockFloats / floats, simd().tile_rows, 384);
}

}  // namespace hr::cpu
