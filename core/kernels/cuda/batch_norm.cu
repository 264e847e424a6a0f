// Batch normalization. One launch sums each part of each channel, a second combines a channel's
// parts in double precision, and a third applies the result.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/columns.cuh"
#include "kernels/cuda/simt/floats.cuh"
#include "kernels/expression.hpp"
#include "kernels/normalization.hpp"

namespace hr::cuda {
namespace {

struct PartSums {
  double first;
  double second;
};

// The parts in which each channel is summed: an image's plane, or with channels last a run of rows.
struct ChannelParts {
  ChannelParts(Queue queue, Axis axis)
      : by_rows(axis.inner == 1),
        rows(queue, axis.outer, runs_of(kPackSize, axis.extent)),
        planes{axis.outer * axis.extent, axis.inner, 1},
        results(by_rows ? Axis{axis.extent, rows.count, 1} : Axis{1, axis.outer, axis.extent}),
        size(by_rows ? rows.size : axis.inner),
        samples(axis.outer * axis.inner) {}

  int64_t count() const { return results.outer * results.extent * results.inner; }
  __device__ double size_of(int64_t part) const {
    return static_cast<double>(std::min(size, samples - part * size));
  }

  bool by_rows;
  RowParts rows;
  Axis planes;   // Of the tensor. Their indices run over (parts, channels).
  Axis results;  // Of the array of PartSums, with a line for each channel.
  int64_t size;
  int64_t samples;  // In a channel.
};

// The sum of term(sums, part) over a channel's parts.
template <class Term>
__device__ __forceinline__ double parts_sum(const Line& channel, const PartSums* sums, Term term) {
  double total = 0;
  for (int64_t part = channel.team.member(); part < channel.extent; part += channel.team.size) {
    total += term(sums[channel.first + part * channel.stride], part);
  }
  return channel.team.sum(total);
}

// The channels of a pack's lanes: one for all, with a stride of 0, or one for each.
struct Channels : Slice {
  __device__ static Channels of_plane(int64_t channel) { return {{channel, 0, kPackSize}}; }
  __device__ static Channels of_row(int64_t pack, int64_t count) {
    return {{pack * kPackSize, 1, pack_size(count - pack * kPackSize)}};
  }

  __device__ Slice in_row(int64_t row, int64_t count) const {
    return {row * count + first, 1, size};
  }

  // Their entries in an array that may be null.
  __device__ __forceinline__ Pack<float> entries(const float* array) const {
    if (array == nullptr) return {};
    if (stride != 0) return load(array, *this);
    return generate([entry = array[first]](int) { return entry; });
  }
};

// Packs lie within a plane, or a row of channels, so the divisions that find them serve four
// elements.
template <class Body>
struct ChannelLoop {
  Axis axis;
  int64_t packs_per_line;
  Body body;

  __device__ void operator()(int64_t pack) const {
    const int64_t line = pack / packs_per_line;
    const int64_t place = pack - line * packs_per_line;
    const bool by_rows = axis.inner == 1;
    const int64_t length = by_rows ? axis.extent : axis.inner;
    body(Slice{line * length + place * kPackSize, 1, pack_size(length - place * kPackSize)},
         by_rows ? Channels::of_row(place, length) : Channels::of_plane(line % axis.extent));
  }
};

// Queues body(slice, channels) for each pack.
template <class Body>
void for_each_channel_pack(Queue queue, Axis axis, const Body& body) {
  const int64_t packs_per_line = runs_of(kPackSize, axis.inner == 1 ? axis.extent : axis.inner);
  const int64_t lines = axis.inner == 1 ? axis.outer : axis.outer * axis.extent;
  for_each(queue, lines * packs_per_line, ChannelLoop<Body>{axis, packs_per_line, body});
}

__device__ float entry_or(float absent, const float* array, int64_t channel) {
  return array != nullptr ? array[channel] : absent;
}

// The sum over the line of term(element).
template <class Term>
__device__ __forceinline__ double line_sum(const Line& line, Input x, Term term) {
  float total = 0;
  line.for_each_pack(0, line.extent, [&](Slice slice, int64_t) {
    const Pack<float> terms = map(term, load(x, slice));
    for_each_lane(slice.size, [&](int lane) { total += terms.lanes[lane]; });
  });
  return line.team.sum(double{total});
}

// Each part's mean, and the sum of its squared deviations from that. The means are measured from
// the channel's first element, so a large offset costs no precision.
void find_moments(Queue queue, Axis axis, const ChannelParts& parts, Input x, PartSums* moments) {
  if (!parts.by_rows) {
    return for_each_line(queue, parts.planes, [=] __device__(const Line& line) {
      const float origin = get(x, line.index % axis.extent * axis.inner);
      const double mean =
          line_sum(line, x, [&](float value) { return value - origin; }) / parts.size_of(0);
      const double squares = line_sum(line, x, [&](float value) {
        const float deviation = value - origin - static_cast<float>(mean);
        return deviation * deviation;
      });
      if (line.leads()) moments[line.index] = {mean, squares};
    });
  }
  // A part is too long for the cache to hold it for a second pass. So its deviations are from the
  // mean of its first few rows, which is near enough to its own for nothing to cancel.
  for_each_column_pack(queue, parts.rows, [=] __device__(const ColumnPack& columns) {
    constexpr int64_t kSampledRows = 32;
    const Channels channels = Channels::of_row(columns.pack, axis.extent);
    const auto row_of = [&](int64_t row) { return load(x, channels.in_row(row, axis.extent)); };
    const auto minus = [](float a, float b) { return a - b; };
    const Pack<float> origin = row_of(0);
    ColumnPack sampled = columns;
    sampled.end_row = std::min(columns.end_row, columns.first_row + kSampledRows);
    const Pack<float> guess = map(
        [&](float sum) { return sum / static_cast<float>(sampled.end_row - sampled.first_row); },
        sampled.sum([&](int64_t row) { return map(minus, row_of(row), origin); }));
    Pack<float> sums{};
    Pack<float> squares{};
    columns.for_each_row([&](int64_t row) {
      const Pack<float> deviations = map(minus, map(minus, row_of(row), origin), guess);
      for_each_lane(kPackSize, [&](int lane) {
        sums.lanes[lane] += deviations.lanes[lane];
        squares.lanes[lane] += deviations.lanes[lane] * deviations.lanes[lane];
      });
    });
    sums = columns.total(sums);
    squares = columns.total(squares);
    for_each_lane(columns.line.leads() ? channels.size : 0, [&](int lane) {
      const double miss = sums.lanes[lane] / parts.size_of(columns.part);
      const double around_mean = squares.lanes[lane] - miss * sums.lanes[lane];
      moments[(channels.first + lane) * parts.rows.count + columns.part] = {
          guess.lanes[lane] + miss, around_mean < 0 ? 0 : around_mean};
    });
  });
}

void batch_norm(const Gpu& gpu, const BatchNorm& norm, Activation activation, Input x, Output y,
                const BatchStatistics& statistics) {
  const Axis axis = norm.axis;
  if (axis.outer == 0 || axis.extent == 0 || axis.inner == 0) {
    return for_each(gpu.queue, axis.extent, [=] __device__(int64_t channel) {
      record_moments(norm, statistics, channel, 0, 0);
    });
  }
  const ChannelParts parts(gpu.queue, axis);
  auto* const moments = gpu.context.scratch<PartSums>(parts.count());
  find_moments(gpu.queue, axis, parts, x, moments);
  for_each_line(gpu.queue, parts.results, [=] __device__(const Line& channel) {
    const auto weighted = [&](PartSums sums, int64_t part) {
      return sums.first * parts.size_of(part);
    };
    const double mean = parts_sum(channel, moments, weighted) / static_cast<double>(parts.samples);
    const double squares = parts_sum(channel, moments, [&](PartSums sums, int64_t part) {
      return sums.second + parts.size_of(part) * (sums.first - mean) * (sums.first - mean);
    });
    if (!channel.leads()) return;
    record_moments(norm, statistics, channel.index, get(x, channel.index * axis.inner) + mean,
                   squares);
  });
  kernel::scale_channels(gpu, axis, scaling_of(axis, statistics.saved, activation), x, y);
}

// A pack's gradient before its activation, from that after it and from x.
struct GradientBefore {
  Activation activation;
  Pack<float> center;
  Pack<float> scale;
  Pack<float> shift;

  __device__ GradientBefore(const ChannelScaling& scaling, const Channels& channels)
      : activation(scaling.activation),
        center(channels.entries(scaling.center)),
        scale(channels.entries(scaling.scale)),
        shift(channels.entries(scaling.shift)) {}

  __device__ __forceinline__ Pack<float> operator()(const Pack<float>& slopes,
                                                    const Pack<float>& values) const {
    return generate([&](int lane) {
      const auto [kind, alpha] = activation;
      const float y = deviation(values, lane) * scale.lanes[lane] + shift.lanes[lane];
      const float saved = slope_uses_output(kind) ? unary_value<Math>(kind, alpha, y) : y;
      return unary_gradient_value<Math>(kind, alpha, saved, slopes.lanes[lane]);
    });
  }

  __device__ __forceinline__ float deviation(const Pack<float>& values, int lane) const {
    return values.lanes[lane] - center.lanes[lane];
  }
};

// The sums of those gradients, and of their products with x's deviations, lane by lane.
struct SlopeSums {
  Pack<float> plain{};
  Pack<float> weighted{};

  __device__ __forceinline__ void add(const GradientBefore& before, Input x, Input dy,
                                      Slice slice) {
    const Pack<float> values = load(x, slice);
    const Pack<float> slopes = before(load(dy, slice), values);
    for_each_lane(slice.size, [&](int lane) {
      plain.lanes[lane] += slopes.lanes[lane];
      weighted.lanes[lane] += slopes.lanes[lane] * before.deviation(values, lane);
    });
  }
};

void sum_slopes(Queue queue, Axis axis, const ChannelParts& parts, const ChannelScaling& scaling,
                Input x, Input dy, PartSums* sums) {
  if (!parts.by_rows) {
    return for_each_line(queue, parts.planes, [=] __device__(const Line& line) {
      const GradientBefore before(scaling, Channels::of_plane(line.index % axis.extent));
      SlopeSums own;
      line.for_each_pack(0, line.extent,
                         [&](Slice slice, int64_t) { own.add(before, x, dy, slice); });
      const double plain = line.team.sum(double{sum_of(own.plain)});
      const double weighted = line.team.sum(double{sum_of(own.weighted)});
      if (line.leads()) sums[line.index] = {plain, weighted};
    });
  }
  for_each_column_pack(queue, parts.rows, [=] __device__(const ColumnPack& columns) {
    const Channels channels = Channels::of_row(columns.pack, axis.extent);
    const GradientBefore before(scaling, channels);
    SlopeSums own;
    columns.for_each_row(
        [&](int64_t row) { own.add(before, x, dy, channels.in_row(row, axis.extent)); });
    const Pack<float> plain = columns.total(own.plain);
    const Pack<float> weighted = columns.total(own.weighted);
    for_each_lane(columns.line.leads() ? channels.size : 0, [&](int lane) {
      sums[(channels.first + lane) * parts.rows.count + columns.part] = {plain.lanes[lane],
                                                                         weighted.lanes[lane]};
    });
  });
}

void batch_norm_gradient(const Gpu& gpu, Axis axis, Activation activation, Input x,
                         const float* saved, Input dy, const BatchNormGradients& gradients) {
  if (axis.outer == 0 || axis.extent == 0 || axis.inner == 0) {
    fill(gpu, gradients.dweight, axis.extent, 0);
    return fill(gpu, gradients.dbias, axis.extent, 0);
  }
  const ChannelScaling scaling = scaling_of(axis, saved, activation);
  const float* const inverse_deviations = saved + kSavedInverseDeviation * axis.extent;
  const ChannelParts parts(gpu.queue, axis);
  auto* const sums = gpu.context.scratch<PartSums>(parts.count());
  sum_slopes(gpu.queue, axis, parts, scaling, x, dy, sums);
  for_each_line(gpu.queue, parts.results, [=] __device__(const Line& channel) {
    const double plain =
        parts_sum(channel, sums, [](PartSums part, int64_t) { return part.first; });
    const double weighted =
        parts_sum(channel, sums, [](PartSums part, int64_t) { return part.second; });
    if (!channel.leads()) return;
    gradients.dbias[channel.index] = static_cast<float>(plain);
    gradients.dweight[channel.index] =
        static_cast<float>(weighted * inverse_deviations[channel.index]);
  });
  if (gradients.dx == nullptr) return;
  const float share = 1 / static_cast<float>(parts.samples);
  for_each_channel_pack(gpu.queue, axis, [=] __device__(Slice slice, const Channels& channels) {
    const GradientBefore before(scaling, channels);
    const Pack<float> values = load(x, slice);
    const Pack<float> slopes = before(load(dy, slice), values);
    const Pack<float> dbias = channels.entries(gradients.dbias);
    const Pack<float> stretch =
        map([&](float dweight, float inverse) { return dweight * inverse * share; },
            channels.entries(gradients.dweight), channels.entries(inverse_deviations));
    store(gradients.dx, slice, generate([&](int lane) {
            return (slopes.lanes[lane] - dbias.lanes[lane] * share -
                    before.deviation(values, lane) * stretch.lanes[lane]) *
                   before.scale.lanes[lane];
          }));
  });
}

void fold_statistics(const Gpu& gpu, const BatchNorm& norm, float* scale, float* shift) {
  for_each(gpu.queue, norm.axis.extent, [=] __device__(int64_t channel) {
    const float factor =
        entry_or(1, norm.weight, channel) / sqrtf(norm.running_variance[channel] + norm.eps);
    scale[channel] = factor;
    shift[channel] = entry_or(0, norm.bias, channel) - norm.running_mean[channel] * factor;
  });
}

void scale_channels(const Gpu& gpu, Axis axis, const ChannelScaling& scaling, Input x, Output y) {
  for_each_channel_pack(gpu.queue, axis, [=] __device__(Slice slice, const Channels& channels) {
    const auto apply = [&](float value, float center, float scale, float shift) {
      return unary_value<Math>(scaling.activation.kind, scaling.activation.alpha,
                               (value - center) * scale + shift);
    };
    store(y, slice,
          map(apply, load(x, slice), channels.entries(scaling.center),
              channels.entries(scaling.scale), channels.entries(scaling.shift)));
  });
}

const auto kBatchNormKernels = Registrar(BackendKind::cuda)
                                   .add<batch_norm>(kernel::batch_norm)
                                   .add<batch_norm_gradient>(kernel::batch_norm_gradient)
                                   .add<fold_statistics>(kernel::fold_statistics)
                                   .add<scale_channels>(kernel::scale_channels);

}  // namespace
}  // namespace hr::cuda
