// The kernels that normalize, and the arithmetic that the back ends share. Those over channels see
// a tensor as an Axis whose extent is the channels. With channels last, its `inner` is 1.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.hpp"
#include "kernels/functions.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// Each row of x is standardized, to (x - mean) / sqrt(variance + eps), then scaled and shifted.
struct LayerNorm {
  const float* x = nullptr;       // (rows, width)
  const float* weight = nullptr;  // (width), or null for ones.
  const float* bias = nullptr;    // (width), or null for zeros.
  int64_t rows = 0;
  int64_t width = 0;
  float eps = 0;
};

// The settings of a batch norm. Each array is (channels), and `weight` and `bias` may be null.
struct BatchNorm {
  Axis axis;
  float eps = 0;
  float momentum = 0;
  const float* running_mean = nullptr;
  const float* running_variance = nullptr;
  const float* weight = nullptr;
  const float* bias = nullptr;
};

// The rows, each (channels), that a training pass keeps for its gradient.
enum SavedMoment : uint8_t {
  kSavedMean,
  kSavedInverseDeviation,
  kSavedScale,
  kSavedShift,
  kSavedMoments
};

struct BatchStatistics {
  float* saved = nullptr;  // (kSavedMoments, channels)

  // What a training step subtracts from the running statistics.
  float* mean_step = nullptr;
  float* variance_step = nullptr;
};

// y = activation((x - center) * scale + shift). Each is (channels), and only `scale` is required.
struct ChannelScaling {
  const float* center = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
  Activation activation;
};

struct BatchNormGradients {
  Output dx;  // May be null.
  float* dweight = nullptr;
  float* dbias = nullptr;
};

// y = x / (k + factor * the sum of x * x over the channels from c - before to c + after) ^ beta.
// Neither `before` nor `after` is more than the number of channels.
struct ResponseNorm {
  Axis axis;
  int64_t before = 0;
  int64_t after = 0;
  float factor = 0;
  float beta = 0;
  float k = 0;
};

// Records a channel's mean, and the sum of its squared deviations. No samples move no statistic.
HR_PORTABLE void record_moments(const BatchNorm& norm, const BatchStatistics& statistics,
                                int64_t channel, double mean, double squares) {
  const int64_t channels = norm.axis.extent;
  const auto samples = static_cast<double>(norm.axis.outer * norm.axis.inner);
  const bool some = samples > 0;
  const double inverse_deviation = some ? 1 / ::sqrt(squares / samples + norm.eps) : 0;
  const double weight = norm.weight != nullptr ? norm.weight[channel] : 1;
  float* const saved = statistics.saved + channel;
  saved[kSavedMean * channels] = static_cast<float>(mean);
  saved[kSavedInverseDeviation * channels] = static_cast<float>(inverse_deviation);
  saved[kSavedScale * channels] = static_cast<float>(weight * inverse_deviation);
  saved[kSavedShift * channels] = norm.bias != nullptr ? norm.bias[channel] : 0;
  const double mean_gap = some ? norm.running_mean[channel] - mean : 0;
  const double variance_gap = some ? norm.running_variance[channel] - squares / (samples - 1) : 0;
  statistics.mean_step[channel] = static_cast<float>(norm.momentum * mean_gap);
  statistics.variance_step[channel] = static_cast<float>(norm.momentum * variance_gap);
}

HR_PORTABLE ChannelScaling scaling_of(Axis axis, const float* saved, Activation activation) {
  return {saved + kSavedMean * axis.extent, saved + kSavedScale * axis.extent,
          saved + kSavedShift * axis.extent, activation};
}

// base ^ -beta. The usual exponent takes two roots in place of a logarithm and an exponential.
template <class Math, class Real>
HR_PORTABLE Real inverse_power(Real base, float beta) {
  if (beta != 0.75F) return Math::exp(Math::log(base) * -beta);
  const Real root = Math::sqrt(base);
  return 1.0F / (root * Math::sqrt(root));
}

namespace kernel {

inline constinit Kernel<void(const LayerNorm& norm, Output y)> layer_norm{"layer_norm"};

// The columns of `dweight_terms` (rows, width) sum to the weight's gradient. It may be null.
inline constinit Kernel<void(const LayerNorm& norm, Input dy, Output dx, Output dweight_terms)>
    layer_norm_gradient{"layer_norm_gradient"};

// y = x / sqrt(mean(x * x) + eps) * weight, for each row. The bias is null.
inline constinit Kernel<void(const LayerNorm& norm, Output y)> rms_norm{"rms_norm"};

// Normalizes x by the moments of its own channels, each of which has no sample or several.
inline constinit Kernel<void(const BatchNorm& norm, Activation activation, Input x, Output y,
                             const BatchStatistics& statistics)>
    batch_norm{"batch_norm"};

// dy is the gradient of the activation's result. What that was applied to is computed again from x,
// which is read anyway.
inline constinit Kernel<void(Axis axis, Activation activation, Input x, const float* saved,
                             Input dy, const BatchNormGradients& gradients)>
    batch_norm_gradient{"batch_norm_gradient"};

// The scale and the shift, each (channels), that normalize by the running statistics.
inline constinit Kernel<void(const BatchNorm& norm, float* scale, float* shift)> fold_statistics{
    "fold_statistics"};
inline constinit Kernel<void(Axis axis, const ChannelScaling& scaling, Input x, Output y)>
    scale_channels{"scale_channels"};

// `workspace` is of x's size.
inline constinit Kernel<void(const ResponseNorm& norm, Input x, Output y)> response_norm{
    "response_norm"};
inline constinit Kernel<void(const ResponseNorm& norm, Input x, Input dy, Output dx,
                             float* workspace)>
    response_norm_gradient{"response_norm_gradient"};

}  // namespace kernel

}  // namespace hr
