#include "kernels/cpu/convolution/block_windows.hpp"

#include <utility>

#include "base/sizes.hpp"

namespace hr::cpu {

// A copy has the inputs as they lie, unless a stride or a dilation skips so many that this takes
// `slack` times the room of what each tap sees, one tap after the other.
BlockWindows::Steps BlockWindows::Steps::in_copy(const WindowAxis& axis, int64_t most_outputs,
                                                 int64_t slack) {
  const Steps natural{axis.stride, axis.dilation};
  const bool sparse = natural.span(axis, most_outputs) > slack * axis.kernel * most_outputs;
  return sparse ? Steps{1, most_outputs} : natural;
}

int64_t BlockWindows::Steps::span(const WindowAxis& axis, int64_t outputs) const {
  return (outputs - 1) * output + (axis.kernel - 1) * tap + 1;
}

// Calls visit(inputs, their position in the copy) for all that `outputs` see, but for the padding.
template <class Visit>
void BlockWindows::Steps::for_each_stretch(const WindowAxis& axis, Range outputs,
                                           Visit visit) const {
  const auto clip = [&](Range inputs, int64_t position) {
    const Range inside = inputs.clipped(axis.input);
    if (inside.size > 0) visit(inside, position + inside.first - inputs.first);
  };
  const Range all = inputs_of(axis, outputs);
  if (output == axis.stride && tap == axis.dilation) return clip(all, 0);
  const int64_t together = axis.stride == 1 ? outputs.size : 1;
  for (int64_t t = 0; t < axis.kernel; ++t) {
    for (int64_t o = 0; o < outputs.size; o += together) {
      clip({all.first + t * axis.dilation + o * axis.stride, together}, t * tap + o);
    }
  }
}

BlockWindows::BlockWindows(const Convolution& conv, const Images& x, Range pixels,
                           int64_t most_channels)
    : conv_(conv),
      x_(x),
      pixels_(pixels),
      down_{conv.window.height.stride, conv.window.height.dilation},
      across_{conv.window.width.stride, conv.window.width.dilation} {
  const int64_t indices = checked_add(pixels.size, checked_multiply(most_channels, taps_of(conv)));
  corners_ = reinterpret_cast<int64_t*>(task_buffer(Buffer::indices, checked_multiply(indices, 2)));
  offsets_ = corners_ + pixels.size;
  if (is_pointwise(conv)) return;
  const auto& [height, width] = conv.window;
  int64_t most_rows = 0;
  int64_t most_columns = 0;
  for_each_part([&](const Region& outputs, int64_t) {
    const Region seen = x.seen_by(conv.window, outputs);
    padded_ = padded_ || seen.rows.size < inputs_of(conv.window.height, outputs.rows).size ||
              seen.columns.size < inputs_of(conv.window.width, outputs.columns).size;
    most_rows = std::max(most_rows, outputs.rows.size);
    most_columns = std::max(most_columns, outputs.columns.size);
  });
  if (padded_ || !x.in_place()) {
    down_ = Steps::in_copy(height, most_rows, 1);
    across_ = Steps::in_copy(width, most_columns, 4);
    int64_t rows = 0;
    for_each_part([&](const Region& outputs, int64_t) {
      rows += down_.span(conv.window.height, outputs.rows.size);
    });
    lay_out_copy(rows, across_.span(width, most_columns), most_channels);
  }
  find_corners();
}

void BlockWindows::for_each_part(FunctionRef<void(Region, int64_t)> visit) const {
  const auto& [height, width] = conv_.window;
  for_each_rectangle(pixels_, height.output, width.output, height.output, visit);
}

// The padding is in the same places for all channels, so it is written only here. Planes that are
// too few to transpose with whole vectors stay planes.
void BlockWindows::lay_out_copy(int64_t rows, int64_t columns, int64_t channels) {
  const int64_t area = checked_multiply(rows, columns);
  const bool planes = !x_.in_place() && 2 * channels <= simd().lanes;
  const int64_t pixel = planes ? 1 : channels;
  if (planes) channel_stride_ = area;
  const int64_t floats = checked_multiply(area, channels);
  copy_ = {task_buffer(Buffer::left, floats), rows, columns, channels, columns * pixel, pixel};
  if (padded_) std::fill_n(copy_.data, floats, 0.0F);
}

void BlockWindows::find_corners() {
  const Window& window = conv_.window;
  const bool copied = copy_.data != nullptr;
  const int64_t pixel = copied ? copy_.pixel_stride : conv_.in_channels;
  const int64_t row_stride = copied ? copy_.row_stride : x_.width() * pixel;
  int64_t top = 0;
  for_each_part([&](const Region& outputs, int64_t first) {
    int64_t corner = top * row_stride;
    top += down_.span(window.height, outputs.rows.size);
    if (!copied) {
      const Region seen = x_.seen_by(window, outputs);
      corner = x_.place(seen, Buffer::input).data - x_.data();
    }
    int64_t* to = corners_ + first;
    const int64_t step = across_.output * pixel;
    for (int64_t row = 0; row < outputs.rows.size; ++row, corner += down_.output * row_stride) {
      for (int64_t column = 0, end = outputs.columns.size; column < end; ++column) {
        *to++ = corner + column * step;
      }
    }
  });
}

void BlockWindows::copy(const Images& x, Range channels, float* top) const {
  const Window& window = conv_.window;
  for_each_part([&](const Region& outputs, int64_t) {
    down_.for_each_stretch(window.height, outputs.rows, [&](Range rows, int64_t row) {
      across_.for_each_stretch(window.width, outputs.columns, [&](Range columns, int64_t column) {
        x.copy({outputs.image, rows, columns, channels},
               {top + row * copy_.row_stride + column * copy_.pixel_stride, rows.size, columns.size,
                channels.size, copy_.row_stride, copy_.pixel_stride});
      });
    });
    top += down_.span(window.height, outputs.rows.size) * copy_.row_stride;
  });
}

// Of a window in images with these strides.
void BlockWindows::find_offsets(int64_t channels, int64_t row_stride, int64_t pixel_stride) {
  int64_t* to = offsets_;
  for (int64_t i = 0; i < conv_.window.height.kernel; ++i) {
    for (int64_t j = 0; j < conv_.window.width.kernel; ++j, to += channels) {
      const int64_t tap = i * down_.tap * row_stride + j * across_.tap * pixel_stride;
      for (int64_t c = 0, step = channel_stride_; c < channels; ++c) to[c] = tap + c * step;
    }
  }
}

WindowProduct BlockWindows::read(Range channels) {
  const bool known = std::exchange(last_channels_, channels.size) == channels.size;
  const float* x = copy_.data;
  if (is_pointwise(conv_)) {
    const MatrixOperand matrix = x_.read_matrix(pixels_, channels, Buffer::left);
    x = matrix.data;
    if (!known) {
      for (int64_t i = 0; i < pixels_.size; ++i) corners_[i] = i * matrix.row_stride;
      find_offsets(channels.size, 0, 0);
    }
  } else if (copy_.data != nullptr) {
    if (channel_stride_ == 1) copy(x_, channels, copy_.data);
    for (int64_t i = 0; channel_stride_ > 1 && i < channels.size; ++i) {
      copy(x_.plane(channels.first + i), {0, 1}, copy_.data + i * channel_stride_);
    }
    if (!known) find_offsets(channels.size, copy_.row_stride, copy_.pixel_stride);
  } else {
    x = x_.data() + channels.first;
    if (!known) find_offsets(channels.size, x_.width() * conv_.in_channels, conv_.in_channels);
  }
  return {.rows = pixels_.size,
          .depth = channels.size * taps_of(conv_),
          .x = x,
          .corners = corners_,
          .offsets = offsets_};
}

}  // namespace hr::cpu
