#include "kernels/cpu/convolution/filters.hpp"

#include "base/sizes.hpp"

namespace hr::cpu {
namespace {

// The input channels of a slice. Longer sums would have more error, and a fresh slice must fit L2.
constexpr int64_t kDepth = 128;
constexpr int64_t kFreshDepth = 64;

}  // namespace

Filters::Filters(const Convolution& conv, const Tiles& tiles, const float* weights, bool backward,
                 KernelContext& context)
    : conv_(conv),
      tiles_(tiles),
      weights_(weights),
      backward_(backward),
      fresh_(conv.training && tiles.count() <= kMostTilesIfFresh),
      sources_(Cut::evenly({0, conv.in_channels}, fresh_ ? kFreshDepth : kDepth, kLineFloats)),
      targets_{{0, conv.out_channels}, simd().tile_columns},
      layout_(tiles.lay_out(sources_.size, targets_.size)) {
  if (fresh_) return;
  const int64_t count = sources_.count() * targets_.count();
  const auto fill = [&](float* data) {
    run_tasks(conv, count, [&](int64_t slice) {
      PhaseClock clock(conv.phases);
      transform(slice, data + slice * layout_.stride);
      clock.lap(&PhaseSeconds::filters);
    });
  };
  const auto form = backward ? WeightCache::filters_backward : WeightCache::filters_forward;
  kept_ =
      context.packed(weights, {form, conv.tile, conv.in_channels, conv.out_channels, taps_of(conv)},
                     checked_multiply(count, layout_.stride), fill);
}

const float* Filters::get(int64_t slice) const {
  if (!fresh_) return kept_ + slice * layout_.stride;
  float* const made = task_buffer(Buffer::filters, layout_.stride);
  transform(slice, made);
  return made;
}

void Filters::prefetch(int64_t slice, int64_t parts, int64_t index) const {
  const FilterBlock block = weights_of(slice);
  const int64_t floats = (backward_ ? block.targets : block.sources) * taps_of(conv_);
  const Range rows = part_of(backward_ ? block.sources : block.targets, parts, index);
  for (int64_t row = rows.first; row < rows.end(); ++row) {
    const float* const first =
        block.weights + row * (backward_ ? block.source_stride : block.target_stride);
    for (int64_t line = 0; line < floats; line += kLineFloats)
      __builtin_prefetch(first + line, 0, 2);
  }
}

FilterBlock Filters::weights_of(int64_t slice) const {
  const Range sources = sources_[slice % sources_.count()];
  const Range targets = targets_[slice / sources_.count()];
  const int64_t source_stride = taps_of(conv_) * (backward_ ? conv_.out_channels : 1);
  const int64_t target_stride = taps_of(conv_) * (backward_ ? 1 : conv_.in_channels);
  return {.weights = weights_ + sources.first * source_stride + targets.first * target_stride,
          .sources = sources.size,
          .source_stride = source_stride,
          .targets = targets.size,
          .target_stride = target_stride,
          .turned = backward_,
          .points = layout_.first};
}

void Filters::transform(int64_t slice, float* to) const {
  FilterBlock block = weights_of(slice);
  block.points.data = to;
  tiles_.routines().filters(block);
}

}  // namespace hr::cpu
