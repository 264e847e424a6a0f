#include "kernels/cpu/convolution/forward.hpp"

#include "base/sizes.hpp"
#include "kernels/cpu/convolution/block_windows.hpp"

namespace hr::cpu {

DirectForward::DirectForward(const Convolution& conv, const float* weights, KernelContext& context)
    : conv_(conv),
      slices_(slices_of(conv, 512)),
      panels_{Cut::evenly({0, conv.out_channels / conv.groups}, simd().tile_columns, simd().lanes),
              conv.groups} {
  const auto pack = [&](float* data) {
    run_tasks(conv, panels_.count(), [&](int64_t panel) {
      const int64_t width = width_of(panel);
      for (int64_t slice = 0; slice < slices_.per_group(); ++slice) {
        const MatrixOperand from = in_patch_order(conv, weights, slices_[slice], panels_[panel]);
        const int64_t depth = slices_[slice].size * taps_of(conv);
        float* const to = data + offset_of(panel, slice);
        if (panels_[panel].size < width) std::fill_n(to, depth * width, 0.0F);
        simd().transpose(from.data, from.row_stride, to, width, panels_[panel].size, depth);
      }
    });
  };
  filters_ = context.packed(weights,
                            {WeightCache::filters_forward, conv.tile, conv.groups, conv.in_channels,
                             conv.out_channels, taps_of(conv)},
                            offset_of(panels_.count(), 0), pack);
}

int64_t DirectForward::width_of(int64_t panel) const {
  return round_up(panels_[panel].size, simd().lanes);
}

int64_t DirectForward::offset_of(int64_t panel, int64_t slice) const {
  const int64_t per_group = panels_.per_group();
  const int64_t column = panel / per_group * round_up(panels_.group.whole.size, simd().lanes) +
                         panel % per_group * panels_.group.size;
  return (column * slices_.group.whole.size + slice * slices_.group.size * width_of(panel)) *
         taps_of(conv_);
}

int64_t DirectForward::most_pixels() const {
  const auto& [height, width] = conv_.window;
  const int64_t inputs = std::min(taps_of(conv_), 2 * height.stride * width.stride);
  return pixels_per_block(slices_.group.size * inputs);
}

// `panels` are of one group.
void DirectForward::multiply_group(BlockWindows& windows, Range pixels, Range panels,
                                   const Target& target) const {
  const int64_t slices = slices_.per_group();
  const int64_t group = panels.first / panels_.per_group();
  const int64_t first_channel = panels_[panels.first].first;
  const Range channels{first_channel, panels_[panels.end() - 1].end() - first_channel};
  const Matrix y = target.y.place_matrix(pixels, channels, Buffer::output);
  const Finish finish = target.finish_for(pixels, channels);
  for (int64_t slice = 0; slice < slices; ++slice) {
    const bool last = slice + 1 == slices;
    WindowProduct product = windows.read(slices_[group * slices + slice]);
    product.y_stride = y.stride;
    product.accumulate = slice > 0;
    for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
      const bool wraps = panel + 1 == panels.end();
      const int64_t next_panel = wraps ? panels.first : panel + 1;
      const int64_t next_slice = wraps ? (slice + 1) % slices : slice;
      const int64_t column = panels_[panel].first - first_channel;
      product.columns = panels_[panel].size;
      product.panel = filters_ + offset_of(panel, slice);
      product.upcoming = filters_ + offset_of(next_panel, next_slice);
      product.upcoming_floats = slices_[next_slice].size * taps_of(conv_) * width_of(next_panel);
      product.y = y.data + column;
      forward_routines().multiply_windows(product, last ? from_channel(finish, column) : Finish{});
      if (!last) continue;
      routines().activate(finish.activation,
                          {product.y, 1, pixels.size, product.columns, 0, y.stride});
    }
  }
  target.y.write_matrix(pixels, channels, y);
}

void DirectForward::compute(const Images& x, Range pixels, Range panels,
                            const Target& target) const {
  const int64_t per_group = panels_.per_group();
  const Cut blocks = Cut::evenly(pixels, most_pixels(), 1);
  for (int64_t block = 0; block < blocks.count(); ++block) {
    BlockWindows windows(conv_, x, blocks[block], slices_.group.size);
    for (Range some{panels.first}; some.first < panels.end(); some.first += some.size) {
      some.size = std::min(panels.end() - some.first, per_group - some.first % per_group);
      multiply_group(windows, blocks[block], some, target);
    }
  }
}

void convolve_directly(const Convolution& conv, const Images& x, const float* weights,
                       const Target& target, KernelContext& context) {
  const DirectForward layer(conv, weights, context);
  // Planes are better left whole, or two threads would write the same cache lines.
  if (target.y.in_place() && shares_out_pixels(conv)) {
    const int64_t pixels = output_pixels(conv);
    const int64_t parts = round_up(divide_up(pixels, layer.most_pixels()), threads_for(conv));
    return run_tasks(conv, parts, [&](int64_t task) {
      layer.compute(x, part_of(pixels, parts, task), {0, layer.panel_count()}, target);
    });
  }
  const Partition partition(output_pixels(conv), layer.most_pixels(), layer.panel_count(),
                            threads_for(conv));
  run_tasks(conv, partition.tasks(), [&](int64_t task) {
    layer.compute(x, partition.rows_of(task), partition.panels_of(task), target);
  });
}

}  // namespace hr::cpu
