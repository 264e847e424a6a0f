// Batch and group normalization. Sums over the pixels are made in blocks that only the shape
// decides, and the blocks' sums are combined in order, in double precision.
#include <algorithm>
#include <vector>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/group_norm.hpp"

namespace hr::cpu {
namespace {

// Two numbers for each channel of each block of pixels.
class BlockSums {
 public:
  // Calls sum(block, offset, results) for each block, with (2, channels) results that are 0.
  template <class Sum>
  BlockSums(Axis axis, Sum sum)
      : axis_(axis),
        block_pixels_(std::clamp(kGrain / axis.extent, kLeastPixels, kMostPixels)),
        stride_(round_up(2 * axis.extent, kLineFloats) + kLineFloats),
        sums_(count() * stride_) {
    const int64_t grain = grain_for(block_pixels_ * axis.extent);
    parallel_ranges(count(), grain, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        sum(Axis{pixels(block), axis.extent}, block * block_pixels_ * axis.extent,
            sums_.data() + block * stride_);
      }
    });
  }

  // The sum over the blocks of term(pixels, first result, second result).
  template <class Term>
  double total(int64_t channel, Term term) const {
    double total = 0;
    for (int64_t block = 0, blocks = count(); block < blocks; ++block) {
      const float* results = sums_.data() + block * stride_ + channel;
      total += term(static_cast<double>(pixels(block)), results[0], results[axis_.extent]);
    }
    return total;
  }

  // Calls body(channel) for all of them, on as many threads as the totals are worth.
  template <class Body>
  void for_each_channel(Body body) const {
    parallel_ranges(axis_.extent, grain_for(kLineFloats * count()),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t channel = begin; channel < end; ++channel) body(channel);
                    });
  }

 private:
  // A block is read twice, so it should fit the cache, yet dwarf its own results.
  static constexpr int64_t kLeastPixels = 256;
  static constexpr int64_t kMostPixels = 1024;
  static constexpr int64_t kLineFloats = 16;  // Blocks' results share no cache line.

  int64_t count() const { return divide_up(axis_.outer, block_pixels_); }
  int64_t pixels(int64_t block) const {
    return std::min(block_pixels_, axis_.outer - block * block_pixels_);
  }

  Axis axis_;
  int64_t block_pixels_;
  int64_t stride_;
  std::vector<float> sums_;
};

// Calls body(some pixels, their offset).
template <class Body>
void for_each_share(Axis axis, Body body) {
  parallel_ranges(axis.outer, grain_for(axis.extent), [&](int64_t begin, int64_t end) {
    body(Axis{end - begin, axis.extent}, begin * axis.extent);
  });
}

void scale_channels(Axis axis, const ChannelScaling& scaling, const float* x, float* y) {
  if (axis.extent == 0) return;
  for_each_share(axis, [&](Axis share, int64_t offset) {
    simd().scale_channels(share, scaling, x + offset, y + offset);
  });
}

// Calls record(channel, its mean, the sum of its squared deviations), from any thread.
template <class Record>
void find_moments(Axis axis, const float* x, Record record) {
  // Everything is measured from the first pixel, so a large offset costs no precision.
  const BlockSums blocks(axis, [&](Axis block, int64_t offset, float* moments) {
    simd().channel_moments(block, x + offset, x, moments);
  });
  const auto samples = static_cast<double>(axis.outer);
  blocks.for_each_channel([&](int64_t channel) {
    if (samples == 0) return record(channel, 0, 0);
    const double mean = blocks.total(channel, [](double pixels, double own, double) {
      return pixels * own;
    }) / samples;
    const double squares = blocks.total(channel, [&](double pixels, double own, double within) {
      return within + pixels * (own - mean) * (own - mean);
    });
    record(channel, x[channel] + mean, squares);
  });
}

void batch_norm(const BatchNorm& norm, Activation activation, const float* x, float* y,
                const BatchStatistics& statistics) {
  if (norm.axis.extent == 0) return;
  find_moments(norm.axis, x, [&](int64_t channel, double mean, double squares) {
    record_moments(norm, statistics, channel, mean, squares);
  });
  scale_channels(norm.axis, scaling_of(norm.axis, statistics.saved, activation), x, y);
}

// A group's moments follow from those of its channels.
void normalize_sample(const GroupNorm& norm, const float* x, float* y) {
  const Axis axis{norm.pixels, norm.channels};
  std::vector<double> means(norm.channels);
  std::vector<double> variances(norm.channels);
  find_moments(axis, x, [&](int64_t channel, double mean, double squares) {
    means[channel] = mean;
    variances[channel] = squares / static_cast<double>(norm.pixels);
  });
  std::vector<float> centers(norm.channels);
  std::vector<float> scales(norm.channels);
  std::vector<float> shifts(norm.channels);
  const int64_t size = norm.channels / norm.groups;
  for (int64_t first = 0; first < norm.channels; first += size) {
    double mean = 0;
    double variance = 0;
    for (int64_t at = first; at < first + size; ++at) mean += means[at];
    mean /= static_cast<double>(size);
    for (int64_t at = first; at < first + size; ++at) {
      variance += variances[at] + (means[at] - mean) * (means[at] - mean);
    }
    const double inverse_deviation = 1 / std::sqrt(variance / static_cast<double>(size) + norm.eps);
    for (int64_t at = first; at < first + size; ++at) {
      const double scale = inverse_deviation * (norm.weight != nullptr ? norm.weight[at] : 1);
      centers[at] = static_cast<float>(mean);
      scales[at] = static_cast<float>(scale);
      // With what rounding took from the mean.
      shifts[at] = static_cast<float>((centers[at] - mean) * scale +
                                      (norm.bias != nullptr ? norm.bias[at] : 0));
    }
  }
  scale_channels(axis, {centers.data(), scales.data(), shifts.data(), norm.activation}, x, y);
}

// The threads share out the samples if there are enough, and otherwise the pixels of each.
void group_norm(const GroupNorm& norm, const float* x, float* y) {
  const int64_t size = norm.pixels * norm.channels;
  if (size == 0) return;
  const auto normalize = [&](int64_t begin, int64_t end) {
    for (int64_t at = begin * size; at < end * size; at += size) {
      normalize_sample(norm, x + at, y + at);
    }
  };
  if (norm.batch < thread_count()) return normalize(0, norm.batch);
  parallel_ranges(norm.batch, grain_for(size), normalize);
}

// The gradient before an activation. It is made a few pixels at a time, and never leaves the cache.
struct GradientBefore {
  Activation activation;
  const float* x;
  const float* saved;
  const float* dy;

  // Calls body(some of the pixels, their offset, their gradient).
  void for_each_piece(Axis pixels, int64_t offset,
                      FunctionRef<void(Axis, int64_t, const float*)> body) const {
    if (activation.kind == Unary::identity) return body(pixels, offset, dy + offset);
    constexpr int64_t kPieceFloats = 1 << 10;
    const int64_t step = round_up(divide_up(kPieceFloats, pixels.extent), 8);
    std::vector<float> slopes(std::min(step, pixels.outer) * pixels.extent);
    const ChannelScaling scaling =
        scaling_of(pixels, saved, slope_uses_output(activation.kind) ? activation : Activation{});
    for (int64_t done = 0; done < pixels.outer; done += step, offset += step * pixels.extent) {
      const Axis piece{std::min(step, pixels.outer - done), pixels.extent};
      simd().scale_channels(piece, scaling, x + offset, slopes.data());
      simd().unary_gradient(activation, slopes.data(), dy + offset, slopes.data(),
                            piece.outer * piece.extent);
      body(piece, offset, slopes.data());
    }
  }
};

void batch_norm_gradient(Axis axis, Activation activation, const float* x, const float* saved,
                         const float* dy, const BatchNormGradients& gradients) {
  const int64_t channels = axis.extent;
  if (channels == 0) return;
  const GradientBefore before{activation, x, saved, dy};
  const BlockSums blocks(axis, [&](Axis block, int64_t first, float* sums) {
    before.for_each_piece(block, first, [&](Axis piece, int64_t offset, const float* dz) {
      simd().channel_sums(piece, x + offset, saved + kSavedMean * channels, dz, sums);
    });
  });
  const auto samples = static_cast<double>(std::max<int64_t>(axis.outer, 1));
  std::vector<float> slopes(2 * channels);
  blocks.for_each_channel([&](int64_t channel) {
    const double inverse_deviation = saved[kSavedInverseDeviation * channels + channel];
    const double dbias = blocks.total(channel, [](double, double plain, double) { return plain; });
    const double dweight = blocks.total(channel, [](double, double, double weighted) {
      return weighted;
    }) * inverse_deviation;
    gradients.dbias[channel] = static_cast<float>(dbias);
    gradients.dweight[channel] = static_cast<float>(dweight);
    slopes[channel] = static_cast<float>(dbias / samples);
    slopes[channels + channel] = static_cast<float>(dweight * inverse_deviation / samples);
  });
  if (gradients.dx == nullptr) return;
  for_each_share(axis, [&](Axis share, int64_t first) {
    before.for_each_piece(share, first, [&](Axis piece, int64_t offset, const float* dz) {
      simd().batch_norm_gradient(piece, x + offset, saved, slopes.data(), dz,
                                 gradients.dx + offset);
    });
  });
}

void fold_statistics(const BatchNorm& norm, float* scale, float* shift) {
  simd().fold_statistics(norm, scale, shift);
}

const auto kBatchNormKernels = Registrar(BackendKind::cpu)
                                   .add<batch_norm>(kernel::batch_norm)
                                   .add<batch_norm_gradient>(kernel::batch_norm_gradient)
                                   .add<group_norm>(kernel::group_norm)
                                   .add<fold_statistics>(kernel::fold_statistics)
                                   .add<scale_channels>(kernel::scale_channels);

}  // namespace
}  // namespace hr::cpu
