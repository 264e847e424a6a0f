#include "kernels/cpu/convolution/images.hpp"

#include "base/sizes.hpp"
#include "kernels/cpu/isa.hpp"

namespace hr::cpu {
namespace {

// Calls visit(offset, count) for runs of pixels that have no gap between them.
template <class Visit>
void for_each_stretch(const Pixels& pixels, Visit visit) {
  const int64_t count = pixels.pixel_stride == pixels.channels ? pixels.width : 1;
  for (int64_t row = 0; row < pixels.height; ++row) {
    for (int64_t column = 0; column < pixels.width; column += count) {
      visit(row * pixels.row_stride + column * pixels.pixel_stride, count);
    }
  }
}

// Scales and shifts the channels of adjoining pixels. If they are too few to fill vectors, several
// pixels count as one.
class PixelScaling {
 public:
  PixelScaling(const Finish& finish, int64_t channels, Activation activation)
      : period_(channels), scaling_{nullptr, finish.scale, finish.bias, activation} {
    if (finish.scale == nullptr || channels >= kLineFloats) return;
    period_ *= kLineFloats;
    float* const repeated = task_buffer(Buffer::sums, 2 * period_);
    for (int64_t first = 0; first < period_; first += channels) {
      std::copy_n(finish.scale, channels, repeated + first);
      std::copy_n(finish.bias, channels, repeated + period_ + first);
    }
    scaling_ = {nullptr, repeated, repeated + period_, activation};
  }

  void apply(float* y, int64_t floats) const {
    const int64_t rest = floats % period_;
    float* const last = y + (floats - rest);
    if (rest < floats) simd().scale_channels({floats / period_, period_, 1}, scaling_, y, y);
    if (rest > 0) simd().scale_channels({1, rest, 1}, scaling_, last, last);
  }

 private:
  int64_t period_;
  ChannelScaling scaling_;
};

}  // namespace

Cut Cut::evenly(Range whole, int64_t most, int64_t unit) {
  const int64_t blocks = divide_up(whole.size, std::max(most / unit * unit, unit));
  return {whole, std::min(whole.size, round_up(divide_up(whole.size, blocks), unit))};
}

// Only images that a kernel was given to write are ever written.
Images::Images(const float* data, Layout layout, int64_t channels, int64_t height, int64_t width)
    : data_(const_cast<float*>(data)),
      layout_(channels == 1 || height * width == 1 ? Layout::channels_last : layout),
      channels_(channels),
      height_(height),
      width_(width),
      image_stride_(channels * height * width) {}

Images Images::inputs(const Convolution& conv, const float* data) {
  return {data, conv.x_layout, conv.in_channels, conv.window.height.input, conv.window.width.input};
}

Images Images::outputs(const Convolution& conv, const float* data) {
  return {data, conv.y_layout, conv.out_channels, conv.window.height.output,
          conv.window.width.output};
}

Images Images::from_pixel(int64_t first) const {
  Images part = *this;
  part.first_pixel_ = first;
  return part;
}

Images Images::plane(int64_t channel) const {
  Images one(data_ + channel * height_ * width_, Layout::channels_last, 1, height_, width_);
  one.image_stride_ = image_stride_;
  return one;
}

Images Images::gated(MatrixOperand factors) const {
  Images scaled = *this;
  scaled.gate_ = factors;
  return scaled;
}

Region Images::seen_by(const Window& window, const Region& outputs) const {
  return {outputs.image, inputs_of(window.height, outputs.rows).clipped(height_),
          inputs_of(window.width, outputs.columns).clipped(width_), outputs.channels};
}

Pixels Images::place(const Region& region, Buffer buffer) const {
  const auto& [image, rows, columns, channels] = region;
  Pixels pixels{data_, rows.size, columns.size, channels.size, width_ * channels_, channels_};
  if (!in_place()) {
    pixels.pixel_stride = channels.size;
    pixels.row_stride = columns.size * channels.size;
    pixels.data = task_buffer(buffer, rows.size * pixels.row_stride);
  } else if (rows.size > 0 && columns.size > 0) {
    pixels.data += image * image_stride_ + channels.first +
                   (rows.first * width_ + columns.first - first_pixel_) * channels_;
  }
  return pixels;
}

Pixels Images::read(const Region& region, Buffer buffer) const {
  const Pixels pixels = place(region, buffer);
  transpose(Direction::read, region, pixels);
  return pixels;
}

void Images::copy(const Region& region, const Pixels& to) const {
  if (!in_place()) return transpose(Direction::read, region, to);
  const Pixels from = place(region, Buffer::input);
  const bool adjoin = from.pixel_stride == to.channels && to.pixel_stride == to.channels;
  const auto copy_grid = simd().convolution->forward->copy_grid;
  if (adjoin) {
    return copy_grid({to.height, to.width * to.channels, 1, from.row_stride, to.row_stride},
                     from.data, to.data);
  }
  for (int64_t y = 0; y < to.height; ++y) {
    copy_grid({to.width, to.channels, 1, channels_, to.pixel_stride},
              from.data + y * from.row_stride, to.data + y * to.row_stride);
  }
}

void Images::write(const Region& region, const Pixels& pixels) const {
  transpose(Direction::write, region, pixels);
}

Matrix Images::place_matrix(Range pixels, Range channels, Buffer buffer) const {
  if (in_place())
    return {data_ + (pixels.first - first_pixel_) * channels_ + channels.first, channels_};
  const int64_t stride = odd_lines(channels.size);
  return {task_buffer(buffer, pixels.size * stride), stride};
}

MatrixOperand Images::read_matrix(Range pixels, Range channels, Buffer buffer) const {
  const Matrix matrix = place_matrix(pixels, channels, buffer);
  transpose(Direction::read, pixels, channels, matrix);
  const float* const factors = gate_.data;
  if (factors == nullptr) return {matrix.data, matrix.stride};
  const int64_t stride = round_up(channels.size, kLineFloats);
  float* const scaled = task_buffer(buffer, pixels.size * stride);
  const int64_t area = height_ * width_;
  for (int64_t done = 0, count = 0; done < pixels.size; done += count) {
    const int64_t pixel = pixels.first + done;
    count = std::min(pixels.size - done, area - pixel % area);
    simd().convolution->forward->scale_grid(
        {count, channels.size, 1, matrix.stride, stride}, matrix.data + done * matrix.stride,
        factors + pixel / area * gate_.row_stride + channels.first, scaled + done * stride);
  }
  return {scaled, stride};
}

void Images::write_matrix(Range pixels, Range channels, Matrix matrix) const {
  transpose(Direction::write, pixels, channels, matrix);
}

void Images::transpose(Direction direction, Range pixels, Range channels, Matrix copy) const {
  if (in_place()) return;
  const int64_t area = height_ * width_;
  for (int64_t pixel = pixels.first, count = 0; pixel < pixels.end(); pixel += count) {
    count = std::min(pixels.end() - pixel, area - pixel % area);
    float* const planes = data_ + (pixel / area * channels_ + channels.first) * area + pixel % area;
    float* const line = copy.data + (pixel - pixels.first) * copy.stride;
    if (direction == Direction::read) {
      simd().transpose(planes, area, line, copy.stride, channels.size, count);
    } else {
      simd().transpose(line, copy.stride, planes, area, count, channels.size);
    }
  }
}

void Images::transpose(Direction direction, const Region& region, const Pixels& copy) const {
  if (in_place()) return;
  const int64_t first =
      (region.image * height_ + region.rows.first) * width_ + region.columns.first;
  const bool whole_rows = copy.width == width_ && copy.row_stride == width_ * copy.pixel_stride;
  const int64_t together = whole_rows ? copy.height : 1;
  for (int64_t row = 0; row < copy.height; row += together) {
    transpose(direction, {first + row * width_, together * copy.width}, region.channels,
              {copy.data + row * copy.row_stride, copy.pixel_stride});
  }
}

Finish from_channel(Finish finish, int64_t channel) {
  for (const float** data : {&finish.scale, &finish.bias, &finish.residual}) {
    if (*data != nullptr) *data += channel;
  }
  return finish;
}

Epilogue epilogue_of(const Finish& finish, Matrix y) {
  return {.c = y.data,
          .stride = y.stride,
          .bias = finish.bias,
          .activation = finish.activation,
          .scale = finish.scale,
          .residual = finish.residual};
}

void fill_with_zeros(const Pixels& pixels) {
  for_each_stretch(pixels, [&](int64_t offset, int64_t count) {
    std::fill_n(pixels.data + offset, count * pixels.channels, 0.0F);
  });
}

void apply_finish(const Finish& finish, const Pixels& sums) {
  const bool activates = finish.activation.kind != Unary::identity;
  if (finish.scale == nullptr && finish.residual == nullptr && !activates) return;
  const bool at_once = finish.scale != nullptr && finish.residual == nullptr;
  const PixelScaling scaling(finish, sums.channels, at_once ? finish.activation : Activation{});
  const SimdKernels& table = simd();
  for_each_stretch(sums, [&](int64_t offset, int64_t count) {
    float* const y = sums.data + offset;
    const int64_t floats = count * sums.channels;
    if (finish.scale != nullptr) scaling.apply(y, floats);
    if (finish.residual != nullptr) {
      table.binary(Binary::add, y, 1, finish.residual + offset, 1, y, floats);
    }
    if (activates && !at_once) table.unary(finish.activation, y, y, floats);
  });
}

Finish Target::finish_for(const Region& region) const {
  Finish part = from_channel(finish, region.channels.first);
  if (part.residual != nullptr) part.residual = residual.read(region, Buffer::residual).data;
  return part;
}

Finish Target::finish_for(Range pixels, Range channels) const {
  Finish part = from_channel(finish, channels.first);
  if (part.residual != nullptr) {
    part.residual = residual.read_matrix(pixels, channels, Buffer::residual).data;
  }
  return part;
}

}  // namespace hr::cpu
