// Convolutions in which each channel has one filter of its own, and the forward pass of those whose
// groups are narrower than a vector. They have no product to speak of.
#include "base/sizes.hpp"
#include "kernels/cpu/convolution/forward.hpp"
#include "kernels/phases.hpp"

namespace hr::cpu {
namespace {

// Of the outputs that are worked on at a time.
constexpr int64_t kBlockFloats = 8 << 10;

int64_t group_size(const Convolution& conv) { return conv.in_channels / conv.groups; }

// (channels of a group, taps, channels), in rows that are odd_lines long.
const float* by_tap(const Convolution& conv, const float* weights, KernelContext& context) {
  const int64_t rows = group_size(conv) * taps_of(conv);
  const int64_t stride = odd_lines(conv.out_channels);
  return context.packed(weights, {WeightCache::filters_forward, conv.out_channels, rows},
                        checked_multiply(rows, stride), [&](float* data) {
                          simd().transpose(weights, rows, data, stride, conv.out_channels, rows);
                        });
}

// The channels of a task. Planes are transposed a few at a time, so that their lines are long.
int64_t channels_per_task(const Convolution& conv, const Images& x, const Images& y) {
  return std::min<int64_t>(conv.out_channels, x.in_place() && y.in_place() ? 256 : kLineFloats);
}

// Calls visit(outputs) for rectangles of one image that cover `pixels`.
void for_each_block(const Images& y, Range pixels, Range channels,
                    FunctionRef<void(const Region&)> visit, int64_t least_rows = 4) {
  const int64_t rows = std::max<int64_t>(kBlockFloats / channels.size / y.width(), least_rows);
  const int64_t most_columns = std::max<int64_t>(kBlockFloats / channels.size, 16) * 4;
  for_each_rectangle(pixels, y.height(), y.width(), rows, [&](Region outputs, int64_t) {
    outputs.channels = channels;
    const Range columns = outputs.columns;
    for (int64_t done = 0; done < columns.size; done += outputs.columns.size) {
      outputs.columns = {columns.first + done, std::min(columns.size - done, most_columns)};
      visit(outputs);
    }
  });
}

// Points at the rows below those that the run reads and writes or, in a signal, further along.
void look_ahead(DepthwiseRun& run, const Pixels& y) {
  const auto& [image, window, top, left, count] = run.windows;
  const auto& [height, width] = *window;
  constexpr int64_t kStrip = 8;
  if (height.input == 1) {
    run.upcoming_x = image.data + (left + inputs_of(width, {0, kStrip}).size) * image.pixel_stride;
    run.upcoming_y = run.y + kStrip * y.pixel_stride;
  } else {
    const int64_t below = top + inputs_of(height, {0, y.height}).size;
    run.upcoming_x = image.data + below * image.row_stride;
    run.upcoming_y = run.y + y.height * y.row_stride;
  }
}

// The routines write the taps only for the weights' gradient.
Matrix taps_from(const Convolution& conv, const float* taps, Range channels) {
  return {const_cast<float*>(taps) + channels.first, odd_lines(conv.out_channels)};
}

// Calls task(some of the pixels of y, some channels).
void share_out(const Convolution& conv, const Images& x, const Images& y,
               FunctionRef<void(Range, Range)> task) {
  const int64_t threads = threads_for(conv);
  Cut slices{{0, conv.out_channels}, channels_per_task(conv, x, y)};
  int64_t parts = slices.count() >= 4 * threads ? 1 : threads;
  if (x.in_place() && y.in_place()) {
    const int64_t across = shares_out_pixels(conv) ? 1 : threads;
    slices.size = round_up(divide_up(conv.out_channels, across), kLineFloats);
    parts = divide_up(threads, slices.count());
  }
  const int64_t pixels = conv.batch * y.height() * y.width();
  run_tasks(conv, parts * slices.count(), [&](int64_t index) {
    task(part_of(pixels, parts, index / slices.count()), slices[index % slices.count()]);
  });
}

void forward(const Convolution& conv, const Images& x, const float* weights, const Target& target,
             KernelContext& context) {
  const DepthwiseForward layer(conv, weights, context);
  share_out(conv, x, target.y,
            [&](Range pixels, Range channels) { layer.compute(x, pixels, channels, target); });
}

// How many of 0, step, 2 step, ... are below `limit`.
int64_t steps_below(int64_t limit, int64_t step) {
  return divide_up(std::max<int64_t>(limit, 0), step);
}

// The outputs of a phase that lie among `inputs`.
Range outputs_among(const WindowPhase& phase, Range inputs) {
  const int64_t first = steps_below(inputs.first - phase.first_output, phase.output_step);
  return {first, steps_below(inputs.end() - phase.first_output, phase.output_step) - first};
}

// The elements of dy whose windows span some of `inputs`.
Range readers_of(const WindowAxis& axis, Range inputs) {
  const int64_t reach = (axis.kernel - 1) * axis.dilation;
  const int64_t first = steps_below(inputs.first + axis.before - reach, axis.stride);
  const int64_t end = steps_below(inputs.end() + axis.before, axis.stride);
  return Range{first, end - first}.clipped(axis.output);
}

// The forward routine, once for each phase of the rows and of the columns.
class InputGradient {
 public:
  InputGradient(const Convolution& conv, const float* weights, KernelContext& context)
      : conv_(conv),
        phases_(conv.window),
        stride_(odd_lines(conv.out_channels)),
        taps_(context.scratch(checked_multiply(taps_of(conv), stride_))) {
    const float* const in_order = by_tap(conv, weights, context);
    float* next = taps_;
    for_each_phase([&](const WindowPhase& rows, const WindowPhase& columns) {
      for (int64_t i = rows.first_tap; i >= 0; i += rows.tap_step) {
        for (int64_t j = columns.first_tap; j >= 0; j += columns.tap_step) {
          std::copy_n(in_order + (i * conv.window.width.kernel + j) * stride_, conv.groups, next);
          next += stride_;
        }
      }
    });
  }

  void compute(const Images& dy, const Region& inputs, const Target& target) const {
    const WindowAxis& height = conv_.window.height;
    const WindowAxis& width = conv_.window.width;
    const Region seen{inputs.image, readers_of(height, inputs.rows),
                      readers_of(width, inputs.columns), inputs.channels};
    const Pixels slopes = dy.read(seen, Buffer::input);
    const Pixels dx = target.y.place(inputs, Buffer::output);
    if (phases_.leave_gaps) fill_with_zeros(dx);
    float* taps = taps_ + inputs.channels.first;
    for_each_phase([&](const WindowPhase& rows, const WindowPhase& columns) {
      const Window window{rows.axis, columns.axis};
      const Region part{.rows = outputs_among(rows, inputs.rows),
                        .columns = outputs_among(columns, inputs.columns)};
      if (part.rows.size > 0 && part.columns.size > 0) {
        const int64_t top = rows.first_output + part.rows.first * height.stride - inputs.rows.first;
        const int64_t left =
            columns.first_output + part.columns.first * width.stride - inputs.columns.first;
        forward_routines().depthwise({.windows = first_run(window, part, seen, slopes),
                                      .y = dx.data + top * dx.row_stride + left * dx.pixel_stride,
                                      .y_stride = width.stride * dx.pixel_stride,
                                      .taps = taps,
                                      .tap_stride = stride_,
                                      .rows = part.rows.size,
                                      .y_row_stride = height.stride * dx.row_stride},
                                     {});
      }
      taps += window.height.kernel * window.width.kernel * stride_;
    });
    apply_finish(target.finish_for(inputs), dx);
    target.y.write(inputs, dx);
  }

 private:
  void for_each_phase(FunctionRef<void(const WindowPhase&, const WindowPhase&)> visit) const {
    for (const WindowPhase& rows : phases_.rows) {
      for (const WindowPhase& columns : phases_.columns) visit(rows, columns);
    }
  }

  const Convolution& conv_;
  GradientPhases phases_;
  int64_t stride_;
  float* taps_;  // As by_tap gives them, but those of each phase together.
};

void input_gradient(const Convolution& conv, const Images& dy, const float* weights,
                    const Target& target, KernelContext& context) {
  const InputGradient gradient(conv, weights, context);
  share_out(conv, dy, target.y, [&](Range pixels, Range channels) {
    for_each_block(target.y, pixels, channels,
                   [&](const Region& inputs) { gradient.compute(dy, inputs, target); });
  });
}

void weight_gradient(const Convolution& conv, const Images& x, const Images& dy, float* dweights) {
  constexpr int64_t kLeastPixels = 128;
  const bool in_place = x.in_place() && dy.in_place();
  // Whole pixels are read in the order of their memory, if there are enough to share out.
  const int64_t size = in_place && output_pixels(conv) >= 16 * kLeastPixels
                           ? conv.groups
                           : std::min<int64_t>(channels_per_task(conv, x, dy), 64);
  const int64_t taps = taps_of(conv);
  const auto task = [&](int64_t slice, Range pixels, float* sum) {
    const Range channels = Cut{{0, conv.groups}, size}[slice];
    float* const total = task_buffer(Buffer::sums, taps * channels.size);
    std::fill_n(total, taps * channels.size, 0.0F);
    for_each_block(dy, pixels, channels, [&](const Region& outputs) {
      const Region seen = x.seen_by(conv.window, outputs);
      const Pixels y = dy.read(outputs, Buffer::output);
      DepthwiseRun run{
          .windows = first_run(conv.window, outputs, seen, x.read(seen, Buffer::input)),
          .y = y.data,
          .y_stride = y.pixel_stride,
          .taps = total,
          .tap_stride = channels.size,
          .rows = y.height,
          .y_row_stride = y.row_stride};
      if (in_place && size == conv.groups) look_ahead(run, y);
      routines().depthwise_weight_gradient(run);
    });
    simd().transpose(total, channels.size, sum + channels.first * taps, taps, taps, channels.size);
  };
  sum_in_parts(conv, output_pixels(conv), kLeastPixels, divide_up(conv.groups, size), dweights,
               weight_count(conv), task);
}

}  // namespace

bool has_narrow_groups(const Convolution& conv) {
  const int64_t group = group_size(conv);
  return conv.groups > 1 && conv.in_channels == conv.out_channels && group < simd().lanes &&
         simd().lanes % group == 0;
}

DepthwiseForward::DepthwiseForward(const Convolution& conv, const float* weights,
                                   KernelContext& context)
    : conv_(conv), taps_(by_tap(conv, weights, context)) {}

void DepthwiseForward::compute(const Images& x, Range pixels, Range channels,
                               const Target& target) const {
  // What the layer before has left in L2 needs no fetching.
  constexpr int64_t kCachedFloats = 128 << 10;
  const auto& [height, width] = conv_.window;
  const bool in_place = x.in_place() && target.y.in_place();
  const int64_t inputs =
      channels.size * std::min<int64_t>(height.stride * width.stride, 4);  // For each output.
  const bool fetches = in_place && pixels.size > kCachedFloats / inputs;
  // Pixels that are a multiple of 1 kB apart fall into so few sets of L1 that no rows stay there.
  const int64_t most_rows = channels.size % 256 == 0 ? 1 : 16;
  const int64_t cached_rows = kCachedFloats / (fetches ? 4 : 1) / inputs / width.output;
  const int64_t rows = in_place ? std::clamp<int64_t>(cached_rows, 1, most_rows) : 4;
  const Matrix taps = taps_from(conv_, taps_, channels);
  const auto filter = [&](const Region& outputs) {
    const Window& window = conv_.window;
    const Region seen = x.seen_by(window, outputs);
    const Pixels y = target.y.place(outputs, Buffer::output);
    const Finish finish = target.finish_for(outputs);
    DepthwiseRun run{.windows = first_run(window, outputs, seen, x.read(seen, Buffer::input)),
                     .y = y.data,
                     .y_stride = y.pixel_stride,
                     .taps = taps.data,
                     .tap_stride = taps.stride,
                     .group = group_size(conv_),
                     .rows = y.height,
                     .y_row_stride = y.row_stride};
    if (fetches) look_ahead(run, y);
    forward_routines().depthwise(run, finish);
    routines().activate(finish.activation, y);
    target.y.write(outputs, y);
  };
  for_each_block(target.y, pixels, channels, filter, rows);
}

constexpr ConvolutionAlgorithm kDepthwiseConvolution = {forward, input_gradient, weight_gradient};

}  // namespace hr::cpu
