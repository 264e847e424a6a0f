// Depthwise convolution with channels last. It has no product for the tensor cores, so a thread
// sums the taps of one pack of channels in float32.
#include "kernels/cuda/convolution/pixel_rows.cuh"
#include "kernels/cuda/simt/columns.cuh"
#include "kernels/reductions.hpp"

namespace hr::cuda {
namespace {

__device__ Slice pack_in_row(int64_t row, int pack, int64_t channels) {
  const int64_t column = int64_t{pack} * kPackSize;
  return {row * channels + column, 1, pack_size(channels - column)};
}

// The channels of a pack, as a slice of the weights or of their gradient.
__device__ Slice pack_of_tap(int64_t tap, int64_t taps, int pack, int64_t channels) {
  const Slice of_row = pack_in_row(0, pack, channels);
  return {of_row.first * taps + tap, taps, of_row.size};
}

__device__ __forceinline__ Pack<float> finished(const ConvolutionEpilogue& epilogue, Slice place,
                                                int channel, const Pack<float>& sums) {
  const Pack<float> residuals =
      epilogue.residual != nullptr ? load(epilogue.residual, place) : Pack<float>{};
  return generate([&](int lane) {
    const ChannelAffine affine(epilogue, lane < place.size ? channel + lane : channel);
    return unary_value<Math>(epilogue.activation.kind, epilogue.activation.alpha,
                             affine(sums.lanes[lane]) + residuals.lanes[lane]);
  });
}

void filter_images(Queue queue, const FilterSweep& sweep, int64_t images, Input from,
                   const float* weights, const ConvolutionEpilogue& epilogue, Output to) {
  const PixelRows pixels(sweep);
  const int64_t channels = sweep.conv.groups;
  const int64_t taps = filter_size(sweep.conv);
  const Divisor packs(runs_of(kPackSize, channels));
  for_each(queue, images * pixels.pixels() * packs.value(), [=] __device__(int64_t index) {
    const auto [pixel, pack] = packs.divide(static_cast<int>(index));
    const Site site = pixels.site_of(pixel);
    Pack<float> sums{};
    for (int tap = 0; tap < pixels.taps(); ++tap) {
      const int source = pixels.source_row(site, tap);
      if (source < 0) continue;
      sums = map([](float sum, float value, float weight) { return sum + value * weight; }, sums,
                 load(from, pack_in_row(source, pack, channels)),
                 load(weights, pack_of_tap(pixels.kernel_tap(tap), taps, pack, channels)));
    }
    const Slice place = pack_in_row(pixels.target_row(pixel), pack, channels);
    store(to, place, finished(epilogue, place, pack * kPackSize, sums));
  });
}

// Each part of the rows leaves its sums in `sums`, laid out as the weights. A column is a tap's
// pack.
void sum_parts(Queue queue, const Convolution& conv, const RowParts& parts, Input x, Input dy,
               float* sums) {
  const PixelRows pixels(FilterSweep::forward(conv));
  const int64_t channels = conv.groups;
  const Divisor packs(runs_of(kPackSize, channels));
  for_each_column_pack(queue, parts, [=] __device__(const ColumnPack& columns) {
    const Divisor::Result column = packs.divide(static_cast<int>(columns.pack));
    const int tap = column.quotient;
    const int pack = column.remainder;
    const Pack<float> total = columns.sum([&](int64_t pixel) {
      const int source = pixels.source_row(pixels.site_of(static_cast<int>(pixel)), tap);
      if (source < 0) return Pack<float>{};
      return map([](float value, float slope) { return value * slope; },
                 load(x, pack_in_row(source, pack, channels)),
                 load(dy, pack_in_row(pixel, pack, channels)));
    });
    if (!columns.line.leads()) return;
    store(sums + columns.part * channels * pixels.taps(),
          pack_of_tap(tap, pixels.taps(), pack, channels), total);
  });
}

}  // namespace

void finish_rows(const Gpu& gpu, int64_t rows, int64_t channels,
                 const ConvolutionEpilogue& epilogue, Output y) {
  if (!has_fused_work(epilogue) && epilogue.activation.kind == Unary::identity) return;
  const int64_t packs = runs_of(kPackSize, channels);
  for_each(gpu.queue, rows * packs, [=] __device__(int64_t index) {
    const auto pack = static_cast<int>(index % packs);
    const Slice place = pack_in_row(index / packs, pack, channels);
    store(y, place, finished(epilogue, place, pack * kPackSize, load(y, place)));
  });
}

void sweep_depthwise(const Gpu& gpu, const FilterSweep& sweep, Input from, const float* weights,
                     const ConvolutionEpilogue& epilogue, Output to) {
  const PixelRows pixels(sweep);
  const int64_t channels = sweep.conv.groups;
  for_each_run_of_images(sweep.conv, [&](int64_t image, int64_t images) {
    const int64_t start = image * pixels.to_pixels() * channels;
    filter_images(gpu.queue, sweep, images, from + image * pixels.from_pixels() * channels, weights,
                  from_element(epilogue, start), to + start);
  });
}

void depthwise_weight_gradient(const Gpu& gpu, const Convolution& conv, Input x, Input dy,
                               float* dweights) {
  const int64_t channels = conv.groups;
  const int64_t count = channels * filter_size(conv);
  for_each_run_of_images(conv, [&](int64_t image, int64_t images) {
    const RowParts parts(gpu.queue, images * output_pixels(conv),
                         filter_size(conv) * runs_of(kPackSize, channels));
    float* const sums = gpu.context.scratch((parts.count + 1) * count);
    sum_parts(gpu.queue, conv, parts, x + image * input_pixels(conv) * channels,
              dy + image * output_pixels(conv) * channels, sums);
    // The total of the earlier runs is one more part.
    if (image > 0)
      gpu.device.copy(sums + parts.count * count, dweights, count * int64_t{sizeof(float)},
                      Stream::compute);
    kernel::reduce(gpu, Reduction::sum, {1, parts.count + (image > 0 ? 1 : 0), count}, sums,
                   dweights, 1);
  });
}

}  // namespace hr::cuda
