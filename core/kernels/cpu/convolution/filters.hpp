// Winograd's transformed filters, in slices of (points, some input channels, a panel of outputs).
#pragma once

#include <memory>

#include "kernels/cpu/convolution/tiles.hpp"

namespace hr::cpu {

// They are up to seven times the size of the weights. So where a version of the weights serves only
// one block of tiles, as in training with a small batch, each slice is made fresh in the cache as
// it is needed. Otherwise all are kept with the model, in the order in which a task reads them.
class Filters {
 public:
  static constexpr int64_t kMostTilesIfFresh = 66;

  // With `backward`, `conv` is the reverse of the convolution that the weights belong to.
  Filters(const Convolution& conv, const Tiles& tiles, const float* weights, bool backward,
          KernelContext& context);

  bool are_fresh() const { return fresh_; }
  const Cut& sources() const { return sources_; }
  const Cut& targets() const { return targets_; }
  int64_t point_stride() const { return layout_.first.point_stride; }

  // Slices are numbered through the panels. A fresh one lasts until the task gets the next.
  const float* get(int64_t slice) const;

  // Fetches part `index` of `parts` of the weights that a slice is made from.
  void prefetch(int64_t slice, int64_t parts, int64_t index) const;

 private:
  FilterBlock weights_of(int64_t slice) const;
  void transform(int64_t slice, float* to) const;

  const Convolution& conv_;
  const Tiles& tiles_;
  const float* weights_;
  bool backward_;
  bool fresh_;
  Cut sources_;
  Cut targets_;
  SlicedPoints layout_;
  const float* kept_;
};

}  // namespace hr::cpu
