// Convolutions in which each channel has one filter of its own, and the forward pass of those whose
// groups are narrower than a vector. They have no product to speak of.
#include "base/sizes.hpp"
#include "kernels/cpu/convolution/forward.hpp"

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
void for_each_block(const Convolution& conv, Range pixels, Range channels,
                    FunctionRef<void(const Region&)> visit, int64_t least_rows = 4) {
  const auto& [height, width] = conv.window;
  const int64_t rows = std::max<int64_t>(kBlockFloats / channels.size / width.output, least_rows);
  const int64_t most_columns = std::max<int64_t>(kBlockFloats / channels.size, 16) * 4;
  for_each_rectangle(pixels, height.output, width.output, rows, [&](Region outputs, int64_t) {
    outputs.channels = channels;
    const Range columns = outputs.columns;
    for (int64_t done = 0; done < columns.size; done += outputs.columns.size) {
      outputs.columns = {columns.first + done, std::min(columns.size - done, most_columns)};
      visit(outputs);
    }
  });
}

// Calls routine(run) for each row. x holds `seen`, and y `outputs`.
void for_each_row(const Convolution& conv, const Region& outputs, const Pixels& y,
                  const Region& seen, const Pixels& x, Matrix taps,
                  void (*routine)(const DepthwiseRun&)) {
  for_each_run(conv.window, outputs, seen, x, [&](const WindowRun& windows, int64_t row) {
    routine({windows, y.data + row * y.row_stride, y.pixel_stride, taps.data, taps.stride});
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

void forward(const Convolution& conv, const Images& x, const float* weights, const Target& target,
             KernelContext& context) {
  const DepthwiseForward layer(conv, weights, context);
  const int64_t threads = threads_for(conv);
  Cut slices{{0, conv.out_channels}, channels_per_task(conv, x, target.y)};
  int64_t parts = slices.count() >= 4 * threads ? 1 : threads;
  if (x.in_place() && target.y.in_place()) {
    const int64_t across = shares_out_pixels(conv) ? 1 : threads;
    slices.size = round_up(divide_up(conv.out_channels, across), kLineFloats);
    parts = divide_up(threads, slices.count());
  }
  run_tasks(conv, parts * slices.count(), [&](int64_t task) {
    layer.compute(x, part_of(output_pixels(conv), parts, task / slices.count()),
                  slices[task % slices.count()], target);
  });
}

// A task owns some channels of a whole image, so that no other adds to them.
void input_gradient(const Convolution& conv, const Images& dy, const float* weights,
                    const Target& target, KernelContext& context) {
  const Images& dx = target.y;
  const float* const taps = by_tap(conv, weights, context);
  const int64_t size = std::min<int64_t>(channels_per_task(conv, dx, dy), conv.batch < 4 ? 16 : 64);
  const int64_t slices = divide_up(conv.groups, size);
  const int64_t area = dy.height() * dy.width();
  run_tasks(conv, conv.batch * slices, [&](int64_t task) {
    const Region whole{task / slices,
                       {0, dx.height()},
                       {0, dx.width()},
                       Cut{{0, conv.groups}, size}[task % slices]};
    const Pixels sums = dx.place(whole, Buffer::output);
    fill_with_zeros(sums);
    for_each_block(conv, {whole.image * area, area}, whole.channels, [&](const Region& outputs) {
      for_each_row(conv, outputs, dy.read(outputs, Buffer::input), whole, sums,
                   taps_from(conv, taps, whole.channels), routines().depthwise_input_gradient);
    });
    apply_finish(target.finish_for(whole), sums);
    dx.write(whole, sums);
  });
}

void weight_gradient(const Convolution& conv, const Images& x, const Images& dy, float* dweights) {
  constexpr int64_t kLeastPixels = 256;
  const int64_t size = std::min<int64_t>(channels_per_task(conv, x, dy), 64);
  const int64_t taps = taps_of(conv);
  const auto task = [&](int64_t slice, Range pixels, float* sum) {
    const Range channels = Cut{{0, conv.groups}, size}[slice];
    // Each block has a sum of its own, so that rounding errors do not pile up.
    const int64_t floats = taps * channels.size;
    float* const total = task_buffer(Buffer::sums, 2 * floats);
    float* const of_block = total + floats;
    std::fill_n(total, floats, 0.0F);
    for_each_block(conv, pixels, channels, [&](const Region& outputs) {
      const Region seen = x.seen_by(conv.window, outputs);
      std::fill_n(of_block, floats, 0.0F);
      for_each_row(conv, outputs, dy.read(outputs, Buffer::output), seen,
                   x.read(seen, Buffer::input), {of_block, channels.size},
                   routines().depthwise_weight_gradient);
      simd().binary(Binary::add, total, 1, of_block, 1, total, floats);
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
  for_each_block(conv_, pixels, channels, filter, rows);
}

constexpr ConvolutionAlgorithm kDepthwiseConvolution = {forward, input_gradient, weight_gradient};

}  // namespace hr::cpu
