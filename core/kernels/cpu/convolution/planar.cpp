// The forward pass from channels-first images to the same, where there is too little arithmetic to
// pay for two transposes. Vectors run along the pixels, and the weights are read where they lie.
#include <vector>

#include "base/sizes.hpp"
#include "kernels/cpu/convolution/algorithms.hpp"

namespace hr::cpu {
namespace {

// What one tap sees of a plane from some whole rows of outputs, as a dense (rows, output width).
class Shift {
 public:
  Shift(const Window& window, int64_t tap_row, int64_t tap_column, Range rows) {
    const auto& [height, width] = window;
    const Range down = within_input(height, tap_row, rows);
    const Range across = within_input(width, tap_column, {0, width.output});
    if (down.size == 0 || across.size == 0) return;
    grid_ = {down.size, across.size, width.stride, height.stride * width.input, width.output};
    from_ = (inputs_of(height, down).first + tap_row) * width.input +
            inputs_of(width, across).first + tap_column;
    to_ = (down.first - rows.first) * width.output + across.first;
  }

  // The padding is left as it is.
  void copy(const float* plane, float* to) const {
    forward_routines().copy_grid(grid_, plane + from_, to + to_);
  }

 private:
  // The outputs whose tap is no padding.
  static Range within_input(const WindowAxis& axis, int64_t tap, Range outputs) {
    const auto first_at = [&](int64_t input) {
      const int64_t distance = std::max<int64_t>(input + axis.before - tap, 0);
      return std::clamp(divide_up(distance, axis.stride), outputs.first, outputs.end());
    };
    return {first_at(0), first_at(axis.input) - first_at(0)};
  }

  GridCopy grid_{};
  int64_t from_ = 0;
  int64_t to_ = 0;
};

// (channels, taps, pixels), for some whole rows of outputs. `x` is one image.
MatrixOperand shift_all(const Convolution& conv, const float* x, Range rows) {
  const auto& [height, width] = conv.window;
  const int64_t area = height.input * width.input;
  if (is_pointwise(conv)) return {x + rows.first * width.input, area};
  const int64_t taps = taps_of(conv);
  const int64_t stride = odd_lines(rows.size * width.output);
  float* const shifted = task_buffer(Buffer::input, conv.in_channels * taps * stride);
  std::fill_n(shifted, conv.in_channels * taps * stride, 0.0F);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Shift shift(conv.window, tap / width.kernel, tap % width.kernel, rows);
    for (int64_t channel = 0; channel < conv.in_channels; ++channel) {
      shift.copy(x + channel * area, shifted + (channel * taps + tap) * stride);
    }
  }
  return {shifted, stride};
}

void convolve_band(const Convolution& conv, const Images& x, const float* weights, int64_t image,
                   Range rows, const Target& target) {
  const SimdKernels& table = simd();
  const int64_t depth = conv.in_channels * taps_of(conv);
  const int64_t area = target.y.height() * target.y.width();
  const Cut panels{{0, rows.size * target.y.width()}, table.tile_columns};
  float* const packed = task_buffer(Buffer::right, panels.count() * panels.size * depth);
  const float* const planes = x.data() + image * conv.in_channels * x.height() * x.width();
  table.pack_panels(shift_all(conv, planes, rows), depth, panels.whole.size, packed);
  for (int64_t panel = 0; panel < panels.count(); ++panel) {
    const auto [pixel, pixels] = panels[panel];
    const int64_t first = image * conv.out_channels * area + rows.first * target.y.width() + pixel;
    Epilogue epilogue = epilogue_of(target.finish, {target.y.data() + first, area});
    if (epilogue.residual != nullptr) epilogue.residual += first;
    epilogue.by_rows = true;
    table.multiply_panel({.rows = conv.out_channels,
                          .columns = pixels,
                          .depth = depth,
                          .a = weights,
                          .a_stride = depth,
                          .panel = packed + pixel * depth,
                          .epilogue = epilogue});
  }
}

// Some rows of outputs of a depthwise layer, in some of the batch's planes. What they see of a
// plane is copied with its padding, and with the columns of each phase of the stride side by side.
void filter_band(const Convolution& conv, const Images& x, const float* weights, Range planes,
                 Range rows, const Target& target) {
  const auto& [height, width] = conv.window;
  const Range seen = inputs_of(height, rows);
  const int64_t columns = divide_up(inputs_of(width, {0, width.output}).size, width.stride);
  const int64_t stride = round_up(columns, simd().lanes);
  const int64_t phase_stride = seen.size * stride;
  const Window copied{
      {.input = height.input, .output = seen.size, .before = -seen.first},
      {.input = width.input, .output = stride, .stride = width.stride, .before = width.before}};
  const Shift phases[] = {{copied, 0, 0, {0, seen.size}}, {copied, 0, 1, {0, seen.size}}};
  const int64_t floats = width.stride * phase_stride + simd().lanes;
  float* const padded = task_buffer(Buffer::input, floats);
  std::fill_n(padded, floats, 0.0F);

  const int64_t taps = taps_of(conv);
  std::vector<int64_t> offsets(taps);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t column = tap % width.kernel;
    offsets[tap] =
        column % width.stride * phase_stride + tap / width.kernel * stride + column / width.stride;
  }
  for (int64_t plane = planes.first; plane < planes.end(); ++plane) {
    for (int64_t phase = 0; phase < width.stride; ++phase) {
      phases[phase].copy(x.data() + plane * height.input * width.input,
                         padded + phase * phase_stride);
    }
    const int64_t channel = plane % conv.groups;
    const int64_t first = (plane * height.output + rows.first) * width.output;
    Finish finish = from_channel(target.finish, channel);
    if (finish.residual != nullptr) finish.residual = target.finish.residual + first;
    forward_routines().filter_plane(
        {rows.size, width.output, taps, padded, height.stride * stride, offsets.data(),
         weights + channel * taps, target.y.data() + first},
        finish);
    routines().activate(finish.activation,
                        {target.y.data() + first, 1, 1, rows.size * width.output});
  }
}

void filter_planes(const Convolution& conv, const Images& x, const float* weights,
                   const Target& target) {
  constexpr int64_t kBandFloats = 16 << 10;
  const auto& [height, width] = conv.window;
  const int64_t row_floats = height.stride * width.stride * width.output;
  const Cut bands = Cut::evenly({0, height.output}, kBandFloats / row_floats, 8);
  const int64_t planes = conv.batch * conv.groups;
  const int64_t parts = std::min(planes, 4 * threads_for(conv));
  run_tasks(conv, parts * bands.count(), [&](int64_t task) {
    filter_band(conv, x, weights, part_of(planes, parts, task / bands.count()),
                bands[task % bands.count()], target);
  });
}

}  // namespace

bool suits_planes(const Convolution& conv) {
  constexpr int64_t kWidest = 1024;
  constexpr int64_t kDeepest = 256;
  constexpr int64_t kSmallestPlane = 512;
  const auto& [height, width] = conv.window;
  if (conv.x_layout != Layout::channels_first || conv.y_layout != conv.x_layout || conv.tile != 0 ||
      height.dilation != 1 || width.dilation != 1 || width.stride > 2 || width.output > kWidest) {
    return false;
  }
  if (is_depthwise(conv)) return height.stride <= 2 && 4 * width.output >= 3 * simd().lanes;
  return conv.groups == 1 && height.output * width.output >= kSmallestPlane &&
         conv.in_channels * taps_of(conv) <= std::min(kDeepest, 3 * conv.out_channels);
}

void convolve_planes(const Convolution& conv, const Images& x, const float* weights,
                     const Target& target) {
  if (is_depthwise(conv)) return filter_planes(conv, x, weights, target);
  constexpr int64_t kBandFloats = 64 << 10;  // Of its patches, which stay in L2.
  const int64_t height = target.y.height();
  const int64_t floats = height * target.y.width() * conv.in_channels * taps_of(conv);
  const int64_t bands =
      std::min(round_up(divide_up(floats, kBandFloats), threads_for(conv)), height);
  run_tasks(conv, conv.batch * bands, [&](int64_t task) {
    convolve_band(conv, x, weights, task / bands, part_of(height, bands, task % bands), target);
  });
}

}  // namespace hr::cpu
