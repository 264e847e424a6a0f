// Convolution as a matrix product whose left operand never exists as a whole: a task gathers the
// patches of a block of pixels, for a slice of the channels, into its cache.
#include "base/sizes.hpp"
#include "kernels/cpu/convolution/algorithms.hpp"
#include "tune.hpp"

namespace hr::cpu {
namespace {

constexpr int64_t kAllRows = INT64_MAX;

// Each pixel is its own patch.
bool is_pointwise(const Convolution& conv) {
  const auto plain = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.output == axis.input;
  };
  return plain(conv.window.height) && plain(conv.window.width);
}

// The input channels of a group, cut so that a slice's patches are a few hundred floats long.
struct Slices {
  Slices(const Convolution& conv, int64_t most_floats)
      : channels(conv.in_channels / conv.groups), taps(taps_of(conv)) {
    const int64_t most = std::max<int64_t>(most_floats / taps / 16, 1) * 16;
    size = std::min(channels, round_up(divide_up(channels, divide_up(channels, most)), 16));
    count = divide_up(channels, size);
  }

  // Among all the input channels.
  Range of(int64_t group, int64_t index) const {
    const Range slice = block_of(channels, size, index);
    return {group * channels + slice.first, slice.size};
  }

  // Where a slice begins in a filter.
  int64_t offset(int64_t index) const { return index * size * taps; }

  int64_t channels;
  int64_t taps;
  int64_t size;
  int64_t count;
};

// The output channels of each group, cut into panels, which are numbered through the groups.
struct Panels {
  explicit Panels(const Convolution& conv)
      : channels(conv.out_channels / conv.groups),
        per_group(divide_up(channels, simd().tile_columns)),
        count(per_group * conv.groups) {}

  Range of(int64_t index) const {
    const Range panel = block_of(channels, simd().tile_columns, index % per_group);
    return {index / per_group * channels + panel.first, panel.size};
  }

  int64_t channels;
  int64_t per_group;
  int64_t count;
};

// One slice of some filters, with each reordered as a patch is: (filters, taps, channels).
MatrixOperand in_patch_order(const float* weights, const Slices& slices, int64_t slice,
                             Range filters) {
  const int64_t filter_size = slices.channels * slices.taps;
  const float* const first = weights + filters.first * filter_size + slices.offset(slice);
  const int64_t channels = slices.of(0, slice).size;
  if (slices.taps == 1 || channels == 1) return {first, filter_size};
  const int64_t stride = channels * slices.taps;
  float* const reordered = task_buffer(Buffer::filters, filters.size * stride);
  for (int64_t filter = 0; filter < filters.size; ++filter) {
    simd().transpose(first + filter * filter_size, slices.taps, reordered + filter * stride,
                     channels, channels, slices.taps);
  }
  return {reordered, stride};
}

// (pixels, taps, channels).
MatrixOperand gather(const Convolution& conv, const Images& x, Range pixels, Range channels) {
  if (is_pointwise(conv)) return x.read_matrix(pixels, channels, Buffer::left);
  const int64_t stride = odd_lines(channels.size * taps_of(conv));
  float* const patches = task_buffer(Buffer::left, checked_multiply(pixels.size, stride));
  const auto& [height, width] = conv.window;
  for_each_rectangle(
      pixels, height.output, width.output, kAllRows, [&](Region outputs, int64_t first) {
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

// Of a block whose patches are to stay in L2.
int64_t pixels_per_block(int64_t patch_floats) {
  return std::clamp<int64_t>((tune("DB", 64) << 10) / patch_floats, simd().tile_rows,
                             tune("DP", 192));
}

// ---- Forward

// (panels, slices, taps, channels of the slice, tile_columns).
void pack_forward(const Convolution& conv, const Slices& slices, const Panels& panels,
                  const float* weights, float* packed) {
  const int64_t columns = simd().tile_columns;
  run_tasks(conv, panels.count, [&](int64_t panel) {
    for (int64_t slice = 0; slice < slices.count; ++slice) {
      MatrixOperand filters = in_patch_order(weights, slices, slice, panels.of(panel));
      filters.transposed = true;
      const int64_t row = panel * slices.channels * slices.taps + slices.offset(slice);
      simd().pack_panels(filters, slices.of(0, slice).size * slices.taps, panels.of(panel).size,
                         packed + row * columns);
    }
  });
}

// Some panels of one group, for a block of pixels.
void multiply_group(const Convolution& conv, const Images& x, const float* packed,
                    const Slices& slices, const Panels& panels, Range pixels, Range some,
                    const Target& target) {
  const int64_t columns = simd().tile_columns;
  const auto panel_at = [&](int64_t panel, int64_t slice) {
    return packed + (panel * slices.channels * slices.taps + slices.offset(slice)) * columns;
  };
  const int64_t first_channel = panels.of(some.first).first;
  const Range channels{first_channel, panels.of(some.end() - 1).end() - first_channel};
  const Matrix y = target.y.place_matrix(pixels, channels, Buffer::output);
  const Finish finish = target.finish_for(pixels, channels);
  for (int64_t slice = 0; slice < slices.count; ++slice) {
    const Range sources = slices.of(some.first / panels.per_group, slice);
    const MatrixOperand patches = gather(conv, x, pixels, sources);
    for (int64_t panel = some.first; panel < some.end(); ++panel) {
      const int64_t offset = panels.of(panel).first - first_channel;
      const Finish last = slice + 1 == slices.count ? from_channel(finish, offset) : Finish{};
      const Epilogue epilogue{.c = y.data + offset,
                              .stride = y.stride,
                              .accumulate = slice > 0,
                              .bias = last.bias,
                              .activation = last.activation,
                              .scale = last.scale,
                              .residual = last.residual};
      simd().multiply_panel({.rows = pixels.size,
                             .columns = panels.of(panel).size,
                             .depth = sources.size * slices.taps,
                             .a = patches.data,
                             .a_stride = patches.row_stride,
                             .panel = panel_at(panel, slice),
                             .upcoming = panel + 1 < some.end()
                                             ? panel_at(panel + 1, slice)
                                             : panel_at(some.first, (slice + 1) % slices.count),
                             .epilogue = epilogue});
    }
  }
  target.y.write_matrix(pixels, channels, y);
}

void forward(const Convolution& conv, const Images& x, const float* weights, const Target& target,
             WeightCache& cache) {
  const Slices slices(conv, tune("DS", 512));
  const Panels panels(conv);
  const auto packed =
      cache.get(weights,
                {WeightCache::filters_forward, 0, conv.groups, slices.channels, panels.channels,
                 slices.taps, slices.size},
                checked_multiply(panels.count * simd().tile_columns, slices.channels * slices.taps),
                [&](float* data) { pack_forward(conv, slices, panels, weights, data); });
  const Partition partition(output_pixels(conv), pixels_per_block(slices.size * slices.taps),
                            panels.count, threads_for(conv));
  run_tasks(conv, partition.tasks(), [&](int64_t task) {
    const Range all = partition.panels_of(task);
    for (Range some{all.first}; some.first < all.end(); some.first += some.size) {
      some.size =
          std::min(all.end() - some.first, panels.per_group - some.first % panels.per_group);
      multiply_group(conv, x, packed.get(), slices, panels, partition.rows_of(task), some, target);
    }
  });
}

// ---- The input's gradient: dy times the filters gives patches, which are added to dx

// (groups, slices, panels of a patch, filters of the group, tile_columns).
class BackwardFilters {
 public:
  BackwardFilters(const Convolution& conv, const Slices& slices, const float* weights,
                  WeightCache& cache)
      : filters_(conv.out_channels / conv.groups),
        slice_stride_(round_up(slices.size * slices.taps, simd().tile_columns) * filters_) {
    const int64_t count = conv.groups * slices.count;
    data_ = cache.get(weights,
                      {WeightCache::filters_backward, 0, conv.groups, slices.channels, filters_,
                       slices.taps, slices.size},
                      checked_multiply(count, slice_stride_), [&](float* data) {
                        run_tasks(conv, count, [&](int64_t index) {
                          const int64_t slice = index % slices.count;
                          simd().pack_panels(
                              in_patch_order(weights, slices, slice, of(index / slices.count)),
                              filters_, slices.of(0, slice).size * slices.taps,
                              data + index * slice_stride_);
                        });
                      });
  }

  // The output channels of a group.
  Range of(int64_t group) const { return {group * filters_, filters_}; }

  // `to` (rows, floats) = dy (rows, filters) times slice `index`, counted through the groups.
  void multiply(const MatrixOperand& dy, int64_t rows, int64_t index, int64_t floats,
                Matrix to) const {
    const int64_t columns = simd().tile_columns;
    const float* const first = data_.get() + index * slice_stride_;
    for (int64_t column = 0; column < floats; column += columns) {
      const bool last = column + columns >= floats;
      simd().multiply_panel({.rows = rows,
                             .columns = std::min(columns, floats - column),
                             .depth = filters_,
                             .a = dy.data,
                             .a_stride = dy.row_stride,
                             .panel = first + column * filters_,
                             .upcoming = last ? first : first + (column + columns) * filters_,
                             .epilogue = {to.data + column, to.stride}});
    }
  }

 private:
  int64_t filters_;
  int64_t slice_stride_;
  std::shared_ptr<const float> data_;
};

// Where windows overlap, a task owns one slice of a whole image, so that no other adds to it.
void scatter_gradient(const Convolution& conv, const Images& dy, const BackwardFilters& filters,
                      const Slices& slices, int64_t index, int64_t image, const Images& dx) {
  const auto& [height, width] = conv.window;
  const int64_t group = index / slices.count;
  const Region whole{
      image, {0, height.input}, {0, width.input}, slices.of(group, index % slices.count)};
  const Pixels sums = dx.place(whole, Buffer::output);
  fill_with_zeros(sums);
  const int64_t floats = whole.channels.size * slices.taps;
  const int64_t area = height.output * width.output;
  const int64_t blocks = divide_up(area, pixels_per_block(floats + filters.of(0).size));
  for (int64_t block = 0; block < blocks; ++block) {
    Range pixels = part_of(area, blocks, block, simd().tile_rows);
    pixels.first += image * area;
    const int64_t stride = odd_lines(floats);
    float* const patches = task_buffer(Buffer::left, checked_multiply(pixels.size, stride));
    filters.multiply(dy.read_matrix(pixels, filters.of(group), Buffer::input), pixels.size, index,
                     floats, {patches, stride});
    for_each_rectangle(
        pixels, height.output, width.output, kAllRows, [&](const Region& outputs, int64_t first) {
          for_each_run(conv.window, outputs, whole, sums, [&](const WindowRun& run, int64_t row) {
            routines().scatter_patches(run, patches + (first + row * run.count) * stride, stride);
          });
        });
  }
  dx.write(whole, sums);
}

void input_gradient(const Convolution& conv, const Images& dy, const float* weights,
                    const Images& dx, WeightCache& cache) {
  // A small batch needs thin slices, to have enough tasks.
  const bool thin = conv.batch < 8 && !is_pointwise(conv);
  const Slices slices(conv, thin ? 128 : 512);
  const BackwardFilters filters(conv, slices, weights, cache);
  const int64_t count = conv.groups * slices.count;
  if (!is_pointwise(conv)) {
    return run_tasks(conv, count * conv.batch, [&](int64_t task) {
      scatter_gradient(conv, dy, filters, slices, task % count, task / count, dx);
    });
  }
  const Partition partition(output_pixels(conv), pixels_per_block(filters.of(0).size), count,
                            threads_for(conv));
  run_tasks(conv, partition.tasks(), [&](int64_t task) {
    const Range pixels = partition.rows_of(task);
    const Range some = partition.panels_of(task);
    for (int64_t index = some.first; index < some.end(); ++index) {
      const Range channels = slices.of(index / slices.count, index % slices.count);
      const Matrix to = dx.place_matrix(pixels, channels, Buffer::output);
      filters.multiply(dy.read_matrix(pixels, filters.of(index / slices.count), Buffer::input),
                       pixels.size, index, channels.size, to);
      dx.write_matrix(pixels, channels, to);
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
  const int64_t blocks = divide_up(part.size, tune("WP", 96));
  for (int64_t block = 0; block < blocks; ++block) {
    Range pixels = part_of(part.size, blocks, block);
    pixels.first += part.first;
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
  constexpr int64_t kTargets = 256;  // Of a task.
  constexpr int64_t kLeastPixels = 384;
  const Slices slices(conv, 320);
  const int64_t filters = conv.out_channels / conv.groups;
  const int64_t across = divide_up(filters, kTargets);
  sum_in_parts(conv, output_pixels(conv), kLeastPixels, conv.groups * across * slices.count,
               dweights, weight_count(conv), [&](int64_t block, Range part, float* sum) {
                 const int64_t group = block / slices.count / across;
                 Range targets = block_of(filters, kTargets, block / slices.count % across);
                 targets.first += group * filters;
                 sum_gradient(conv, x, dy, part, slices.of(group, block % slices.count), targets,
                              sum);
               });
}

}  // namespace

constexpr ConvolutionAlgorithm kDirectConvolution = {forward, input_gradient, weight_gradient};

}  // namespace hr::cpu
