// The forward pass from channels-first images to the same, where there is too little arithmetic to
// pay for two transposes. Vectors run along the pixels, and the weights are read where they lie.
#include <vector>

#include "base/sizes.hpp"
#include "kernels/cpu/convolution/algorithms.hpp"

namespace hr::cpu {
namespace {

// What some whole rows of outputs see of a few planes. They are copied with their padding, and with
// the columns of each phase of the stride side by side.
class PaddedPlanes {
 public:
  // It holds as many of `planes` as fit in `most_floats`, but at least one.
  PaddedPlanes(const Convolution& conv, Range rows, int64_t planes, int64_t most_floats)
      : conv_(conv),
        rows_(rows),
        seen_(inputs_of(conv.window.height, rows)),
        stride_(stride_of(conv.window.width)),
        phases_(std::min(conv.window.width.stride, conv.window.width.kernel)),
        plane_(odd_lines(phases_ * seen_.size * stride_)),
        count_(std::clamp<int64_t>(most_floats / plane_, 1, planes)) {
    const int64_t floats = count_ * plane_ + simd().lanes;
    data_ = task_buffer(Buffer::input, floats);
    std::fill_n(data_, floats, 0.0F);
    const WindowAxis& width = conv.window.width;
    const int64_t taps = taps_of(conv);
    offsets_.resize(weight_count(conv) / conv.out_channels);
    for (int64_t k = 0; k < std::ssize(offsets_); ++k) {
      const int64_t column = k % width.kernel;
      offsets_[k] = k / taps * plane_ + column / width.stride +
                    (column % width.stride * seen_.size + k % taps / width.kernel) * stride_;
    }
  }

  int64_t count() const { return count_; }

  // `planes` are numbered through the batch.
  void copy(const Images& x, Range planes) {
    const auto& [height, width] = conv_.window;
    const Range rows = seen_.clipped(height.input);
    upcoming_ = x.data() + (planes.end() * height.input + rows.first) * width.input;
    for (int64_t phase = 0; phase < phases_ && rows.size > 0; ++phase) {
      const auto first_at = [&](int64_t input) {
        const int64_t distance = std::max<int64_t>(input + width.before - phase, 0);
        return std::min(divide_up(distance, width.stride), stride_);
      };
      const Range columns{first_at(0), first_at(width.input) - first_at(0)};
      const GridCopy grid{rows.size, columns.size, width.stride, width.input, stride_};
      const int64_t from = rows.first * width.input + inputs_of(width, columns).first + phase;
      const int64_t to = (phase * seen_.size + rows.first - seen_.first) * stride_ + columns.first;
      const auto copy_grid = forward_routines().copy_grid;
      for (int64_t i = 0; i < planes.size && columns.size > 0; ++i) {
        copy_grid(grid, x.data() + (planes.first + i) * height.input * width.input + from,
                  data_ + i * plane_ + to);
      }
    }
  }

  // Runs one of the routines with `filters`, on the planes of one image of the result.
  void filter(void (*routine)(const PlaneFilters&, const Finish&), const float* weights,
              int64_t image, Range filters, const Target& target) const {
    const int64_t width = target.y.width();
    const int64_t area = target.y.height() * width;
    const int64_t first = (image * conv_.out_channels + filters.first) * area + rows_.first * width;
    Finish finish = from_channel(target.finish, filters.first);
    if (finish.residual != nullptr) finish.residual = target.finish.residual + first;
    const int64_t depth = std::ssize(offsets_);
    float* const y = target.y.data() + first;
    routine({&conv_.window, rows_.size, filters.size, depth, weights + filters.first * depth,
             offsets_.data(), data_, stride_, plane_, y, area, upcoming_},
            finish);
    routines().activate(finish.activation, {y, 1, filters.size, rows_.size * width, 0, area});
  }

 private:
  static int64_t stride_of(const WindowAxis& width) {
    return round_up(divide_up(inputs_of(width, {0, width.output}).size, width.stride),
                    simd().lanes);
  }

  const Convolution& conv_;
  Range rows_;
  Range seen_;
  int64_t stride_;
  int64_t phases_;
  int64_t plane_;
  int64_t count_;
  float* data_;
  const float* upcoming_ = nullptr;  // The same rows of the planes after those last copied.
  std::vector<int64_t> offsets_;
};

// Some rows of a 1x1 layer.
void multiply_band(const Convolution& conv, const Images& x, const float* weights, int64_t image,
                   Range rows, const Target& target) {
  const SimdKernels& table = simd();
  const int64_t depth = conv.in_channels;
  const int64_t area = target.y.height() * target.y.width();
  const Cut panels{{0, rows.size * target.y.width()}, table.tile_columns};
  float* const packed = task_buffer(Buffer::right, panels.count() * panels.size * depth);
  const float* const planes = x.data() + image * depth * area + rows.first * x.width();
  table.pack_panels({planes, area}, depth, panels.whole.size, packed);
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

// Some rows of outputs of a depthwise layer, in some of the batch's planes.
void filter_band(const Convolution& conv, const Images& x, const float* weights, Range planes,
                 Range rows, const Target& target) {
  // Small planes go several at a time, since a load has to wait for the stores that it overlaps.
  constexpr int64_t kCopiedFloats = 4 << 10;
  PaddedPlanes padded(conv, rows, planes.size, kCopiedFloats);
  for (Range some{planes.first}; some.first < planes.end(); some.first += some.size) {
    const int64_t channel = some.first % conv.groups;
    some.size = std::min({padded.count(), planes.end() - some.first, conv.groups - channel});
    padded.copy(x, some);
    padded.filter(forward_routines().filter_planes, weights, some.first / conv.groups,
                  {channel, some.size}, target);
  }
}

void filter_planes(const Convolution& conv, const Images& x, const float* weights,
                   const Target& target) {
  constexpr int64_t kBandFloats = 6 << 10;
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
  constexpr int64_t kLongestSignal = 64 << 10;  // Of all its channels, which each task copies.
  constexpr int64_t kDeepest = 256;
  constexpr int64_t kMostRowsSeen = 48;
  constexpr int64_t kSmallestPlane = 512;
  const auto& [height, width] = conv.window;
  if (conv.x_layout != Layout::channels_first || conv.y_layout != conv.x_layout || conv.tile != 0 ||
      height.dilation != 1 || width.dilation != 1) {
    return false;
  }
  const bool short_signal =
      height.input == 1 && height.output == 1 && conv.groups == 1 && !is_pointwise(conv) &&
      width.stride <= width.kernel &&
      conv.in_channels * inputs_of(width, {0, width.output}).size <= kLongestSignal;
  if (!short_signal && (width.stride > 2 || width.output > kWidest)) return false;
  const bool fills_vectors = 4 * width.output >= 3 * round_up(width.output, simd().lanes);
  if (height.stride > 2 || !(fills_vectors || is_pointwise(conv))) return false;
  if (is_depthwise(conv)) return height.output >= 4;
  // Padded planes are read for every few filters, so what a strip sees of them has to stay in L1.
  if (!is_pointwise(conv) && conv.in_channels * height.kernel > kMostRowsSeen) return false;
  return conv.groups == 1 && height.output * width.output >= kSmallestPlane &&
         conv.in_channels * taps_of(conv) <= std::min(kDeepest, 3 * conv.out_channels);
}

void convolve_planes(const Convolution& conv, const Images& x, const float* weights,
                     const Target& target) {
  if (is_depthwise(conv)) return filter_planes(conv, x, weights, target);
  // Of its inputs, counted for each window that reads them.
  constexpr int64_t kBandFloats = 64 << 10;
  const int64_t height = target.y.height();
  const int64_t floats = height * target.y.width() * conv.in_channels * taps_of(conv);
  const int64_t bands =
      std::min(round_up(divide_up(floats, kBandFloats), threads_for(conv)), height);
  // With too few rows, threads share out the filters.
  const int64_t parts =
      is_pointwise(conv)
          ? 1
          : std::min(divide_up(threads_for(conv), conv.batch * bands), conv.out_channels);
  run_tasks(conv, conv.batch * bands * parts, [&](int64_t task) {
    const int64_t image = task / parts / bands;
    const Range rows = part_of(height, bands, task / parts % bands);
    if (is_pointwise(conv)) return multiply_band(conv, x, weights, image, rows, target);
    PaddedPlanes padded(conv, rows, conv.in_channels, INT64_MAX);
    padded.copy(x, {image * conv.in_channels, conv.in_channels});
    padded.filter(forward_routines().multiply_planes, weights, image,
                  part_of(conv.out_channels, parts, task % parts), target);
  });
}

}  // namespace hr::cpu
