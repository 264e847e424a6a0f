// Batch normalization. One launch sums each part of each channel, a second combines a channel's
// parts in double precision, and a third applies the result.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/lines.cuh"
#include "kernels/expression.hpp"
#include "kernels/normalization.hpp"

namespace hr::cuda {
namespace {

// The equal parts in which a channel is summed: each image's plane, or else the whole column.
struct ChannelParts {
  explicit ChannelParts(Axis axis)
      : lines(axis.inner == 1 ? Axis{1, axis.outer, axis.extent}
                              : Axis{axis.outer * axis.extent, axis.inner, 1}),
        results{1, axis.inner == 1 ? 1 : axis.outer, axis.extent} {}

  Axis lines;    // Of the tensor. Their indices run over (parts, channels).
  Axis results;  // Of an array of that shape, with a line for each channel.
};

struct PartSums {
  double first;
  double second;
};

// The sum over the line of term(elements), which takes one element of each tensor.
template <class Term, class... Tensors>
__device__ __forceinline__ double line_sum(const Line& line, Term term, Tensors... tensors) {
  float total = 0;
  line.for_each_pack(0, line.extent, [&](Slice slice, int64_t) {
    const Pack<float> terms = map(term, load(tensors, slice)...);
    for_each_lane(slice.size, [&](int lane) { total += terms.lanes[lane]; });
  });
  return line.team.sum(double{total});
}

// The sum of term(sums) over a channel's parts.
template <class Term>
__device__ __forceinline__ double parts_sum(const Line& channel, const PartSums* sums, Term term) {
  double total = 0;
  for (int64_t part = channel.team.member(); part < channel.extent; part += channel.team.size) {
    total += term(sums[channel.first + part * channel.stride]);
  }
  return channel.team.sum(total);
}

// Packs lie within a plane, so the divisions that find the channel serve four elements.
template <class Body>
struct PlaneLoop {
  Axis axis;
  int64_t packs_per_plane;
  Body body;

  __device__ void operator()(int64_t pack) const {
    const int64_t plane = pack / packs_per_plane;
    const int64_t start = (pack - plane * packs_per_plane) * kPackSize;
    body(Slice{plane * axis.inner + start, 1, pack_size(axis.inner - start)}, plane % axis.extent);
  }
};

// Queues body(slice, channel) for each pack.
template <class Body>
void for_each_channel_pack(Queue queue, Axis axis, const Body& body) {
  const int64_t packs_per_plane = runs_of(kPackSize, axis.inner);
  for_each(queue, axis.outer * axis.extent * packs_per_plane,
           PlaneLoop<Body>{axis, packs_per_plane, body});
}

__device__ float entry_or(float absent, const float* array, int64_t channel) {
  return array != nullptr ? array[channel] : absent;
}

void batch_norm(const Gpu& gpu, const BatchNorm& norm, Activation activation, const float* x,
                float* y, const BatchStatistics& statistics) {
  const Axis axis = norm.axis;
  if (axis.outer == 0 || axis.extent == 0 || axis.inner == 0) {
    return for_each(gpu.queue, axis.extent, [=] __device__(int64_t channel) {
      record_moments(norm, statistics, channel, 0, 0);
    });
  }
  const ChannelParts parts(axis);
  auto* const moments = gpu.context.scratch<PartSums>(parts.results.extent * axis.extent);

  // Everything is measured from the channel's first element, so a large offset costs no precision.
  const auto part_size = static_cast<double>(parts.lines.extent);
  for_each_line(gpu.queue, parts.lines, [=] __device__(const Line& line) {
    const float origin = x[line.index % axis.extent * axis.inner];
    const double mean = line_sum(line, [&](float value) { return value - origin; }, x) / part_size;
    const auto square = [&](float value) {
      const float deviation = value - origin - static_cast<float>(mean);
      return deviation * deviation;
    };
    const double squares = line_sum(line, square, x);
    if (line.leads()) moments[line.index] = {mean, squares};
  });
  const auto part_count = static_cast<double>(parts.results.extent);
  for_each_line(gpu.queue, parts.results, [=] __device__(const Line& channel) {
    const double mean =
        parts_sum(channel, moments, [](PartSums part) { return part.first; }) / part_count;
    const double squares = parts_sum(channel, moments, [&](PartSums part) {
      return part.second + part_size * (part.first - mean) * (part.first - mean);
    });
    if (!channel.leads()) return;
    record_moments(norm, statistics, channel.index, x[channel.index * axis.inner] + mean, squares);
  });
  kernel::scale_channels(gpu, axis, scaling_of(axis, statistics.saved, activation), x, y);
}

// One channel's gradient before its activation, from that after it and from x.
struct GradientBefore {
  Activation activation;
  float center;
  float scale;
  float shift;

  __device__ GradientBefore(const ChannelScaling& scaling, int64_t channel)
      : activation(scaling.activation),
        center(scaling.center[channel]),
        scale(scaling.scale[channel]),
        shift(scaling.shift[channel]) {}

  __device__ float operator()(float slope, float value) const {
    const auto [kind, alpha] = activation;
    const float y = (value - center) * scale + shift;
    const float saved = slope_uses_output(kind) ? unary_value<Math>(kind, alpha, y) : y;
    return unary_gradient_value<Math>(kind, alpha, saved, slope);
  }
};

void batch_norm_gradient(const Gpu& gpu, Axis axis, Activation activation, const float* x,
                         const float* saved, const float* dy, const BatchNormGradients& gradients) {
  if (axis.outer == 0 || axis.extent == 0 || axis.inner == 0) {
    fill(gpu, gradients.dweight, axis.extent, 0);
    return fill(gpu, gradients.dbias, axis.extent, 0);
  }
  const ChannelScaling scaling = scaling_of(axis, saved, activation);
  const float* const inverse_deviations = saved + kSavedInverseDeviation * axis.extent;
  const ChannelParts parts(axis);
  auto* const sums = gpu.context.scratch<PartSums>(parts.results.extent * axis.extent);

  for_each_line(gpu.queue, parts.lines, [=] __device__(const Line& line) {
    const GradientBefore before(scaling, line.index % axis.extent);
    float totals[2] = {};
    line.for_each_pack(0, line.extent, [&](Slice slice, int64_t) {
      const Pack<float> values = load(x, slice);
      const Pack<float> slopes = map(before, load(dy, slice), values);
      for_each_lane(slice.size, [&](int lane) {
        totals[0] += slopes.lanes[lane];
        totals[1] += slopes.lanes[lane] * (values.lanes[lane] - before.center);
      });
    });
    const double plain = line.team.sum(double{totals[0]});
    const double weighted = line.team.sum(double{totals[1]});
    if (line.leads()) sums[line.index] = {plain, weighted};
  });
  for_each_line(gpu.queue, parts.results, [=] __device__(const Line& channel) {
    const double plain = parts_sum(channel, sums, [](PartSums part) { return part.first; });
    const double weighted = parts_sum(channel, sums, [](PartSums part) { return part.second; });
    if (!channel.leads()) return;
    gradients.dbias[channel.index] = static_cast<float>(plain);
    gradients.dweight[channel.index] =
        static_cast<float>(weighted * inverse_deviations[channel.index]);
  });
  if (gradients.dx == nullptr) return;
  const float share = 1 / static_cast<float>(axis.outer * axis.inner);
  for_each_channel_pack(gpu.queue, axis, [=] __device__(Slice slice, int64_t channel) {
    const GradientBefore before(scaling, channel);
    const float shift = gradients.dbias[channel] * share;
    const float stretch = gradients.dweight[channel] * inverse_deviations[channel] * share;
    const auto gradient = [&](float slope, float value) {
      return (before(slope, value) - shift - (value - before.center) * stretch) * before.scale;
    };
    store(gradients.dx, slice, map(gradient, load(dy, slice), load(x, slice)));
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

void scale_channels(const Gpu& gpu, Axis axis, const ChannelScaling& scaling, const float* x,
                    float* y) {
  for_each_channel_pack(gpu.queue, axis, [=] __device__(Slice slice, int64_t channel) {
    const float center = entry_or(0, scaling.center, channel);
    const float scale = scaling.scale[channel];
    const float shift = entry_or(0, scaling.shift, channel);
    const auto apply = [&](float value) {
      return unary_value<Math>(scaling.activation.kind, scaling.activation.alpha,
                               (value - center) * scale + shift);
    };
    store(y, slice, map(apply, load(x, slice)));
  });
}

const auto kBatchNormKernels = Registrar(BackendKind::cuda)
                                   .add<batch_norm>(kernel::batch_norm)
                                   .add<batch_norm_gradient>(kernel::batch_norm_gradient)
                                   .add<fold_statistics>(kernel::fold_statistics)
                                   .add<scale_channels>(kernel::scale_channels);

}  // namespace
}  // namespace hr::cuda
