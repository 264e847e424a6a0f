// The gradients of direct convolution, as matrix products over patches that never exist as a whole:
// a task has those of a block of pixels, for a slice of the channels, in its cache.
#include "base/sizes.hpp"
#include "kernels/cpu/convolution/bands.hpp"
#include "kernels/cpu/convolution/forward.hpp"

namespace hr::cpu {
namespace {

// Of the output channels.
GroupCut blocks_of_filters(const Convolution& conv, int64_t size) {
  return {{{0, conv.out_channels / conv.groups}, size}, conv.groups};
}

int64_t filter_size(const Convolution& conv) { return weight_count(conv) / conv.out_channels; }

// (pixels, taps, channels).
MatrixOperand gather(const Convolution& conv, const Images& x, Range pixels, Range channels) {
  if (is_pointwise(conv)) return x.read_matrix(pixels, channels, Buffer::left);
  const int64_t stride = odd_lines(channels.size * taps_of(conv));
  float* const patches = task_buffer(Buffer::left, checked_multiply(pixels.size, stride));
  const auto& [height, width] = conv.window;
  for_each_rectangle(
      pixels, height.output, width.output, height.output, [&](Region outputs, int64_t first) {
        outputs.channels = channels;
        const Region seen = x.seen_by(conv.window, outputs);
        for_each_run(conv.window, outputs, seen, x.read(seen, Buffer::input),
                     [&](const WindowRun& run, int64_t row) {
                       routines().gather_patches(run, patches + (first + row * run.count) * stride,
                                                 stride);
                     });
      });
  return {patches, stride};
}

// ---- The input's gradient: dy times the filters gives patches, which are added to dx

// Whether neither its images nor their bands are enough to share among threads.
bool has_few_tasks(const Convolution& conv) {
  return conv.batch < 8 && output_pixels(conv) < 4096 && !is_pointwise(conv);
}

// (slices, panels of a patch, filters of the group, tile_columns).
class BackwardFilters {
 public:
  BackwardFilters(const Convolution& conv, const float* weights, KernelContext& context)
      : slices(slices_of(conv, has_few_tasks(conv) ? 128 : 512)),
        filters_(conv.out_channels / conv.groups),
        taps_(taps_of(conv)),
        slice_stride_(round_up(slices.group.size * taps_, simd().tile_columns) * filters_) {
    const auto pack = [&](float* data) {
      run_tasks(conv, slices.count(), [&](int64_t slice) {
        const Range channels = slices[slice % slices.per_group()];
        simd().pack_panels(in_patch_order(conv, weights, channels, filters_of(slice)), filters_,
                           channels.size * taps_, data + slice * slice_stride_);
      });
    };
    data_ = context.packed(weights,
                           {WeightCache::filters_backward, conv.tile, conv.groups, conv.in_channels,
                            conv.out_channels, taps_, slices.group.size},
                           checked_multiply(slices.count(), slice_stride_), pack);
  }

  // The gradient of one slice of these pixels' patches.
  void multiply(const Images& dy, Range pixels, int64_t slice, Matrix patches) const {
    const MatrixOperand slopes = dy.read_matrix(pixels, filters_of(slice), Buffer::input);
    const Cut panels{{0, slices[slice].size * taps_}, simd().tile_columns};
    const auto panel_at = [&](int64_t index) {
      return data_ + slice * slice_stride_ + index % panels.count() * panels.size * filters_;
    };
    for (int64_t panel = 0; panel < panels.count(); ++panel) {
      simd().multiply_panel({.rows = pixels.size,
                             .columns = panels[panel].size,
                             .depth = filters_,
                             .a = slopes.data,
                             .a_stride = slopes.row_stride,
                             .panel = panel_at(panel),
                             .upcoming = panel_at(panel + 1),
                             .epilogue = {patches.data + panels[panel].first, patches.stride}});
    }
  }

  int64_t pixels_per_block() const {
    return cpu::pixels_per_block(slices.group.size * taps_ + filters_);
  }

  GroupCut slices;  // Thin ones, if there would otherwise be too few tasks.

 private:
  Range filters_of(int64_t slice) const {
    return {slice / slices.per_group() * filters_, filters_};
  }

  int64_t filters_;  // Of a group.
  int64_t taps_;
  int64_t slice_stride_;
  const float* data_;
};

// Whether each input is in just one window, as where a transposed layer's kernel is its stride.
bool are_tiles(const Window& window) {
  const auto tiles = [](const WindowAxis& axis) {
    return axis.kernel == axis.stride && axis.dilation == 1 && axis.before == 0 &&
           axis.output * axis.stride == axis.input;
  };
  return tiles(window.height) && tiles(window.width);
}

// As scatter_patches for such windows, with nothing to add to.
void place_patches(const WindowRun& run, float* patches, int64_t stride) {
  const Pixels& image = run.image;
  const int64_t span = run.window->width.kernel * image.channels;
  for (int64_t i = 0; i < run.window->height.kernel; ++i) {
    forward_routines().copy_grid(
        {run.count, span, 1, stride, span}, patches + i * span,
        image.data + (run.top + i) * image.row_stride + run.left * image.channels);
  }
}

// Windows overlap, so a task owns one slice of a band, and no other adds to it.
void scatter_gradient(const Convolution& conv, const Images& dy, const BackwardFilters& filters,
                      int64_t slice, Band band, const Target& dx) {
  Region& whole = band.inputs;
  whole.channels = filters.slices[slice];
  const Pixels sums = dx.y.place(whole, Buffer::output);
  const bool tiled = are_tiles(conv.window) && sums.pixel_stride == sums.channels;
  if (!tiled) fill_with_zeros(sums);
  const Cut blocks = Cut::evenly(band.outputs, filters.pixels_per_block(), simd().tile_rows);
  const int64_t stride = odd_lines(whole.channels.size * taps_of(conv));
  float* const patches = task_buffer(Buffer::left, checked_multiply(blocks.size, stride));
  const auto scatter = [&](const Region& outputs, int64_t first) {
    for_each_run(conv.window, outputs, whole, sums, [&](const WindowRun& run, int64_t row) {
      (tiled ? place_patches : routines().scatter_patches)(
          run, patches + (first + row * run.count) * stride, stride);
    });
  };
  for (int64_t block = 0; block < blocks.count(); ++block) {
    filters.multiply(dy, blocks[block], slice, {patches, stride});
    for_each_rectangle(blocks[block], dy.height(), dy.width(), dy.height(), scatter);
  }
  apply_finish(dx.finish_for(whole), sums);
  dx.y.write(whole, sums);
}

void input_gradient(const Convolution& conv, const Images& dy, const float* weights,
                    const Target& dx, KernelContext& context) {
  const BackwardFilters filters(conv, weights, context);
  const int64_t slices = filters.slices.count();
  if (!is_pointwise(conv)) {
    const Bands bands(conv, slices, filters.slices.group.size);
    return run_tasks(conv, slices * bands.count(), [&](int64_t task) {
      scatter_gradient(conv, dy, filters, task % slices, bands[task / slices], dx);
    });
  }
  const Partition partition(output_pixels(conv), filters.pixels_per_block(), slices,
                            threads_for(conv));
  run_tasks(conv, partition.tasks(), [&](int64_t task) {
    const Range pixels = partition.rows_of(task);
    const Range some = partition.panels_of(task);
    for (int64_t slice = some.first; slice < some.end(); ++slice) {
      const Range channels = filters.slices[slice];
      const Matrix sums = dx.y.place_matrix(pixels, channels, Buffer::output);
      filters.multiply(dy, pixels, slice, sums);
      apply_finish(dx.finish_for(pixels, channels),
                   {sums.data, 1, pixels.size, channels.size, 0, sums.stride});
      dx.y.write_matrix(pixels, channels, sums);
    }
  });
}

// ---- The weights' gradient: the transposed patches times dy

// One slice of some filters of a group, summed over a part of the pixels.
void sum_gradient(const Convolution& conv, const Images& x, const Images& dy, Range part,
                  Range sources, Range targets, float* dweights) {
  const SimdKernels& table = simd();
  const int64_t columns = table.tile_columns;
  const int64_t taps = taps_of(conv);
  const int64_t floats = sources.size * taps;
  const int64_t padded = round_up(targets.size, columns);
  float* const sums = task_buffer(Buffer::sums, checked_multiply(padded, floats));
  const Cut blocks = Cut::evenly(part, 96, 1);
  for (int64_t block = 0; block < blocks.count(); ++block) {
    const Range pixels = blocks[block];
    float* const slopes = task_buffer(Buffer::right, padded * pixels.size);
    table.pack_panels(dy.read_matrix(pixels, targets, Buffer::output), pixels.size, targets.size,
                      slopes);
    const MatrixOperand patches = gather(conv, x, pixels, sources);
    for (int64_t column = 0; column < targets.size; column += columns) {
      routines().multiply_outer({.rows = floats,
                                 .columns = std::min(columns, targets.size - column),
                                 .depth = pixels.size,
                                 .a = patches.data,
                                 .a_stride = patches.row_stride,
                                 .panel = slopes + column * pixels.size,
                                 .c = sums + column * floats,
                                 .accumulate = block > 0});
    }
  }
  // The sums are (panels, taps, channels, filters), and the weights (filters, channels, taps).
  const int64_t group_size = conv.in_channels / conv.groups;
  float* const reordered = task_buffer(Buffer::filters, floats * columns);
  for (int64_t column = 0; column < targets.size; column += columns) {
    for (int64_t row = 0; row < floats; ++row) {
      std::copy_n(sums + column * floats + row * columns, columns,
                  reordered + (row % sources.size * taps + row / sources.size) * columns);
    }
    const int64_t first = (targets.first + column) * group_size + sources.first % group_size;
    table.transpose(reordered, columns, dweights + first * taps, group_size * taps, floats,
                    std::min(columns, targets.size - column));
  }
}

void weight_gradient(const Convolution& conv, const Images& x, const Images& dy, float* dweights) {
  constexpr int64_t kLeastPixels = 384;
  const GroupCut slices = slices_of(conv, 320);
  const GroupCut filters = blocks_of_filters(conv, 256);
  const int64_t depth = slices.per_group();
  const auto task = [&](int64_t block, Range part, float* sum) {
    const int64_t group = block / depth / filters.per_group();
    sum_gradient(conv, x, dy, part, slices[group * depth + block % depth], filters[block / depth],
                 sum);
  };
  sum_in_parts(conv, output_pixels(conv), kLeastPixels, filters.count() * depth, dweights,
               weight_count(conv), task);
}

}  // namespace

MatrixOperand in_patch_order(const Convolution& conv, const float* weights, Range channels,
                             Range filters) {
  const int64_t taps = taps_of(conv);
  const float* const first = weights + filters.first * filter_size(conv) + channels.first * taps;
  if (taps == 1 || channels.size == 1) return {first, filter_size(conv)};
  const int64_t stride = channels.size * taps;
  float* const reordered = task_buffer(Buffer::filters, filters.size * stride);
  for (int64_t filter = 0; filter < filters.size; ++filter) {
    simd().transpose(first + filter * filter_size(conv), taps, reordered + filter * stride,
                     channels.size, channels.size, taps);
  }
  return {reordered, stride};
}

constexpr ConvolutionAlgorithm kDirectConvolution = {convolve_directly, input_gradient,
                                                     weight_gradient};

}  // namespace hr::cpu
