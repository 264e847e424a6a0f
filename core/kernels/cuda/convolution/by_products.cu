// Convolution as matrix products, for the tensor cores. A pixel's patch is a row of (tap, channel)
// for each group. Unless the window is pointwise, patches are gathered for a run of pixels at a
// time, which is short enough to be multiplied while it is still in the L2 cache.
#include "base/sizes.hpp"
#include "kernels/cuda/convolution/pixel_rows.cuh"
#include "kernels/strided.hpp"

namespace hr::cuda {
namespace {

class PatchMatrix {
 public:
  PatchMatrix(const Gpu& gpu, const FilterSweep& sweep)
      : gpu_(gpu),
        pixels_(sweep),
        groups_(sweep.conv.groups),
        channels_(sweep.from_channels() / groups_),
        gathers_(!is_pointwise({sweep.height.axis, sweep.width.axis})),
        depth_(gathers_ ? round_up(sweep.depth(), kTensorCoreGranule) : sweep.depth()) {
    // Fewer rows would not give each multiprocessor a tile.
    const int64_t fewest = int64_t{64} * gpu.queue.context.multiprocessors();
    const int64_t width = groups_ * depth_;
    const int64_t cached =
        gpu.queue.context.cache_bytes() / 2 / (width * size_of(gpu.operand_dtype()));
    const int64_t countable =
        std::max<int64_t>(kMostElements / std::max(width, sweep.to_channels()), 1);
    run_ = std::min({std::max(fewest, cached), countable, sweep.conv.batch * pixels_.pixels()});
    if (gathers_) gathered_ = gpu.operand_scratch(run_ * width);
  }

  const PixelRows& pixels() const { return pixels_; }
  bool gathers() const { return gathers_; }
  int64_t depth() const { return depth_; }  // Of one group, with its padding of zeros.
  int64_t run() const { return run_; }      // The most rows at a time.

  // Calls use(first, count, patches) for the pixels that the sweep makes of so many images. With
  // `at_once`, those of a pointwise window are one run, unless they have to be rounded.
  template <class Use>
  void for_each_run(Input images, int64_t image_count, bool at_once, Use use) const {
    const int64_t rows = image_count * pixels_.pixels();
    const int64_t width = groups_ * depth_;
    const bool whole = at_once && !gathers_ && images.dtype == gpu_.operand_dtype();
    for (int64_t first = 0, count = 0; first < rows; first += count) {
      count = whole ? rows : std::min(run_, rows - first);
      if (gathers_) gather(images, static_cast<int>(first), count);
      use(first, count,
          MatrixOperand{gathers_ ? Input(gathered_) : images + first * width, width, false,
                        depth_});
    }
  }

  // Public only because it holds a device lambda.
  void gather(Input images, int first, int64_t count) const {
    const Divisor packs(depth_ / kPackSize);
    const Divisor groups(groups_);
    const Divisor channels(channels_);
    const PixelRows pixels = pixels_;
    const Output to = gathered_;
    for_each(gpu_.queue, count * groups_ * packs.value(), [=] __device__(int64_t index) {
      const auto line = packs.divide(static_cast<int>(index));
      const auto row = groups.divide(line.quotient);
      const Site site = pixels.site_of(first + row.quotient);
      // Of the element in this column of the patch, or -1 for a zero.
      const auto offset_of = [&](int column) {
        const auto [tap, channel] = channels.divide(column);
        const int source = tap < pixels.taps() ? pixels.source_row(site, tap) : -1;
        return source < 0 ? -1
                          : (source * groups.value() + row.remainder) * channels.value() + channel;
      };
      const int column = line.remainder * kPackSize;
      Pack<float> values{};
      if (channels.value() % kPackSize == 0) {
        if (const int offset = offset_of(column); offset >= 0)
          values = load(images, {offset, 1, kPackSize});
      } else {
        values = generate([&](int lane) {
          const int offset = offset_of(column + lane);
          return offset < 0 ? 0 : get(images, offset);
        });
      }
      store(to, {index * kPackSize, 1, kPackSize}, values);
    });
  }

 private:
  const Gpu& gpu_;
  PixelRows pixels_;
  int64_t groups_;
  int64_t channels_;  // Of one group.
  bool gathers_;
  int64_t depth_;
  int64_t run_;
  Output gathered_;
};

// A row like a patch's for each channel that the sweep makes, times its `scale` unless that is
// null.
void pack_filter_rows(Queue queue, const FilterSweep& sweep, const PatchMatrix& patches,
                      const float* weights, const float* scale, Output to) {
  const PixelRows pixels = patches.pixels();
  const Divisor depth(patches.depth());
  const int64_t channels = sweep.from_channels() / sweep.conv.groups;
  const int64_t rows = sweep.rows();
  const int64_t taps = sweep.conv.window.height.kernel * sweep.conv.window.width.kernel;
  const Divisor by_channels(channels);
  const bool backward = sweep.backward;
  for_each(queue, sweep.to_channels() * patches.depth(), [=] __device__(int64_t index) {
    const int64_t row = index / depth.value();
    const auto [tap, channel] = by_channels.divide(static_cast<int>(index - row * depth.value()));
    if (tap >= pixels.taps()) return put(to, index, 0);
    const int64_t pair =
        backward ? (row / rows * channels + channel) * rows + row % rows : row * channels + channel;
    put(to, index,
        weights[pair * taps + pixels.kernel_tap(tap)] * (scale != nullptr ? scale[row] : 1));
  });
}

// A folded batch norm's scale is new at each call, so filters that hold it are not kept.
Input filter_rows(const Gpu& gpu, const FilterSweep& sweep, const PatchMatrix& patches,
                  const float* weights, const float* scale) {
  const auto& [conv, backward, height, width] = sweep;
  const DType dtype = gpu.operand_dtype();
  const auto pack = [&](std::byte* to) {
    pack_filter_rows(gpu.queue, sweep, patches, weights, scale, {to, dtype});
  };
  const int64_t count = sweep.to_channels() * patches.depth();
  if (scale != nullptr) {
    const Output scaled = gpu.operand_scratch(count);
    pack(scaled.address);
    return scaled;
  }
  return {
      gpu.context.packed<std::byte>(
          weights,
          {WeightCache::filter_rows, backward ? 1 : 0, patches.depth(), conv.groups,
           conv.in_channels, conv.out_channels, conv.window.height.kernel, conv.window.width.kernel,
           height.first_tap, height.tap_step, width.first_tap, width.tap_step},
          count * size_of(dtype), pack),
      dtype};
}

// What is left to add once the filters hold the scale.
const float* folded_bias(const Gpu& gpu, const ConvolutionEpilogue& epilogue, int64_t channels) {
  if (epilogue.scale == nullptr || epilogue.bias == nullptr)
    return epilogue.scale != nullptr ? epilogue.shift : epilogue.bias;
  float* const bias = gpu.context.scratch(channels);
  for_each(gpu.queue, channels, [=] __device__(int64_t channel) {
    bias[channel] = ChannelAffine(epilogue, static_cast<int>(channel))(0);
  });
  return bias;
}

// Puts the rows of a strided sweep in their places.
void spread(Queue queue, const PixelRows& pixels, int64_t first, int64_t count, int64_t channels,
            Input from, Output to) {
  const Divisor packs(runs_of(kPackSize, channels));
  for_each(queue, count * packs.value(), [=] __device__(int64_t index) {
    const auto [row, pack] = packs.divide(static_cast<int>(index));
    const int64_t column = int64_t{pack} * kPackSize;
    const int size = pack_size(channels - column);
    store(to, {pixels.target_row(static_cast<int>(first + row)) * channels + column, 1, size},
          load(from, {row * channels + column, 1, size}));
  });
}

}  // namespace

void sweep_by_products(const Gpu& gpu, const FilterSweep& sweep, Input from, const float* weights,
                       const ConvolutionEpilogue& epilogue, Output to) {
  const PatchMatrix patches(gpu, sweep);
  const PixelRows& pixels = patches.pixels();
  const int64_t groups = sweep.conv.groups;
  const int64_t channels = sweep.to_channels();
  const Input filters = filter_rows(gpu, sweep, patches, weights, epilogue.scale);
  const ConvolutionEpilogue rest{folded_bias(gpu, epilogue, channels), nullptr, nullptr,
                                 epilogue.residual, epilogue.activation};
  const bool strided = pixels.pixels() != pixels.to_pixels();
  const Output staged = strided ? gpu.context.scratch(patches.run() * channels) : nullptr;
  for_each_run_of_images(sweep.conv, [&](int64_t image, int64_t images) {
    const int64_t start = image * pixels.to_pixels() * channels;
    const auto multiply = [&](int64_t first, int64_t count, const MatrixOperand& rows) {
      const ConvolutionEpilogue own = from_element(rest, start + first * channels);
      Gemm product{.m = count,
                   .n = sweep.rows(),
                   .k = patches.depth(),
                   .a = rows,
                   .b = {filters, patches.depth(), true, sweep.rows() * patches.depth()},
                   .c = strided ? staged : to + (start + first * channels),
                   .c_row_stride = channels,
                   .batches = groups,
                   .c_batch_stride = sweep.rows()};
      // The batches of a product would share one bias.
      if (groups == 1) {
        product.bias = own.bias;
        product.residual = own.residual;
        product.activation = own.activation;
      }
      kernel::gemm(gpu, product);
      if (groups > 1) finish_rows(gpu, count, channels, own, product.c);
      if (strided) spread(gpu.queue, pixels, first, count, channels, staged, to + start);
    };
    patches.for_each_run(from + image * pixels.from_pixels() * sweep.from_channels(), images,
                         !strided, multiply);
  });
}

void weight_gradient_by_products(const Gpu& gpu, const Convolution& conv, Input x, Input dy,
                                 float* dweights) {
  const FilterSweep sweep = FilterSweep::forward(conv);
  const PatchMatrix patches(gpu, sweep);
  const int64_t depth = patches.depth();
  float* const sums = patches.gathers() ? gpu.context.scratch(conv.out_channels * depth) : dweights;
  for_each_run_of_images(conv, [&](int64_t image, int64_t images) {
    const auto multiply = [&](int64_t first, int64_t count, const MatrixOperand& rows) {
      const int64_t pixel = image * output_pixels(conv) + first;
      kernel::gemm(gpu,
                   {.m = sweep.rows(),
                    .n = depth,
                    .k = count,
                    .a = {dy + pixel * conv.out_channels, conv.out_channels, true, sweep.rows()},
                    .b = rows,
                    .c = sums,
                    .c_row_stride = depth,
                    .batches = conv.groups,
                    .c_batch_stride = sweep.rows() * depth,
                    .accumulate = pixel > 0});
    };
    patches.for_each_run(x + image * input_pixels(conv) * conv.in_channels, images,
                         dy.dtype == gpu.operand_dtype(), multiply);
  });
  if (!patches.gathers()) return;
  const int64_t channels = conv.in_channels / conv.groups;
  const int64_t taps = patches.pixels().taps();
  kernel::copy(gpu,
               {.rank = 3,
                .count = conv.out_channels * channels * taps,
                .extent = {conv.out_channels, channels, taps},
                .a_stride = {depth, 1, channels},
                .b_stride = {channels * taps, taps, 1}},
               sums, dweights);
}

}  // namespace hr::cuda
