// A few layers in a row, computed a band of rows at a time, so that the images between them never
// leave the cache.
#include <optional>
#include <vector>

#include "base/sizes.hpp"
#include "kernels/convolution_block.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/convolution/forward.hpp"

namespace hr::cpu {
namespace {

// Of all the images between the layers: what a thread's band may take of L2.
constexpr int64_t kBandFloats = 80 << 10;

int64_t row_floats(const Convolution& conv) { return conv.window.width.output * conv.out_channels; }

int64_t image_floats(const Convolution& conv) { return output_pixels(conv) * conv.out_channels; }

// For each layer, the rows of its result that so many rows of the last one's depend on.
std::vector<int64_t> rows_needed(std::span<const BlockLayer> layers, int64_t rows) {
  std::vector<int64_t> needed(layers.size());
  for (size_t index = layers.size(); index-- > 0;) {
    const WindowAxis& height = layers[index].conv.window.height;
    needed[index] = std::min(rows, height.output);
    rows = inputs_of(height, {0, needed[index]}).size;
  }
  return needed;
}

// sums (batch * height, channels) = those of the pixels of each row of y, unless it is null.
void sum_rows(const Convolution& conv, const float* y, Range rows, float* sums) {
  const int64_t channels = conv.out_channels;
  for (int64_t row = rows.first; sums != nullptr && row < rows.end(); ++row) {
    simd().reduce(Reduction::sum, {conv.window.width.output, channels, channels},
                  y + row * row_floats(conv), sums + row * channels, 1);
  }
}

class Block {
 public:
  Block(KernelContext& context, std::span<const BlockLayer> layers, const Images& x, float* y,
        float* row_sums)
      : layers_(layers), x_(x), y_(y), row_sums_(row_sums) {
    for (const auto& [conv, weights, epilogue] : layers) {
      Stage& stage = stages_.emplace_back(finish_of(context, epilogue, conv.out_channels));
      if (has_narrow_groups(conv)) {
        stage.depthwise.emplace(conv, weights, context);
      } else {
        stage.direct.emplace(conv, weights, context);
      }
    }
    const int64_t summed = row_sums != nullptr ? row_floats(layers.back().conv) : 0;
    while (band_ < height() && floats_for(band_ + 1) + (band_ + 1) * summed <= kBandFloats) ++band_;
  }

  // These rows of the result, numbered through the batch.
  void compute(Range rows) const {
    const std::vector<int64_t> needed = rows_needed(layers_, band_);
    std::vector<Held> held;
    float* memory = task_buffer(Buffer::block, floats_for(band_));
    for (size_t index = 0; index + 1 < layers_.size(); ++index) {
      held.push_back({memory});
      memory += round_up(needed[index] * row_floats(layers_[index].conv), kLineFloats);
    }
    for (Range own{rows.first}; own.first < rows.end(); own.first += own.size) {
      const int64_t top = own.first % height();
      own.size = std::min(rows.end() - own.first, height() - top);
      for (Held& images : held) images.rows = {};
      const Cut bands = Cut::evenly({top, own.size}, band_, 1);
      for (int64_t band = 0; band < bands.count(); ++band) {
        compute_rows(held, own.first / height(), bands[band],
                     Images::outputs(layers_.back().conv, y_));
        sum_rows(layers_.back().conv, y_, {own.first - top + bands[band].first, bands[band].size},
                 row_sums_);
      }
    }
  }

 private:
  struct Stage {
    Finish finish;
    std::optional<DirectForward> direct;
    std::optional<DepthwiseForward> depthwise;
  };

  // The rows that a task has of one image of a layer's result.
  struct Held {
    float* data;
    Range rows;
  };

  int64_t height() const { return layers_.back().conv.window.height.output; }

  int64_t floats_for(int64_t band) const {
    const std::vector<int64_t> needed = rows_needed(layers_, band);
    int64_t floats = 0;
    for (size_t index = 0; index + 1 < layers_.size(); ++index) {
      floats += round_up(needed[index] * row_floats(layers_[index].conv), kLineFloats);
    }
    return floats;
  }

  // Makes the last of `held` have these rows. Those that it has already are moved, not computed.
  Images hold(std::span<Held> held, int64_t image, Range rows) const {
    const Convolution& conv = layers_[held.size() - 1].conv;
    const auto& [height, width] = conv.window;
    const auto [data, before] = std::exchange(held.back(), {held.back().data, rows});
    const Images images =
        Images::outputs(conv, data).from_pixel((image * height.output + rows.first) * width.output);
    const int64_t kept = std::clamp<int64_t>(before.end() - rows.first, 0, rows.size);
    if (kept > 0 && rows.first > before.first) {
      std::copy_n(data + (rows.first - before.first) * row_floats(conv), kept * row_floats(conv),
                  data);
    }
    compute_rows(held.first(held.size() - 1), image, {rows.first + kept, rows.size - kept}, images);
    return images;
  }

  // Of the layer that follows those of `held`.
  void compute_rows(std::span<Held> held, int64_t image, Range rows, const Images& y) const {
    if (rows.size == 0) return;
    const Convolution& conv = layers_[held.size()].conv;
    const auto& [finish, direct, depthwise] = stages_[held.size()];
    const auto& [height, width] = conv.window;
    const Images x =
        held.empty() ? x_ : hold(held, image, inputs_of(height, rows).clipped(height.input));
    const Range pixels{(image * height.output + rows.first) * width.output,
                       rows.size * width.output};
    const Target target{y, Images::outputs(conv, finish.residual), finish};
    if (direct) direct->compute(x, pixels, {0, direct->panel_count()}, target);
    if (depthwise) depthwise->compute(x, pixels, {0, conv.out_channels}, target);
  }

  std::span<const BlockLayer> layers_;
  Images x_;
  float* y_;
  float* row_sums_;
  std::vector<Stage> stages_;
  int64_t band_ = 1;  // In rows of the result.
};

void convolve_one_by_one(KernelContext& context, std::span<const BlockLayer> layers, Images x,
                         float* y) {
  for (const BlockLayer& layer : layers) {
    const Convolution& conv = layer.conv;
    float* const to = &layer == &layers.back() ? y : context.scratch(image_floats(conv));
    convolve_images(context, conv, x, layer.weights, layer.epilogue, to);
    x = Images::outputs(conv, to);
  }
}

// Whether the threads can share out the rows with little waste. Each computes again, in the layers
// before the depthwise one, the rows that its neighbours need too. Those are about half the work.
bool has_rows_for(std::span<const BlockLayer> layers, int64_t threads) {
  const Convolution& last = layers.back().conv;
  const int64_t rows = last.batch * last.window.height.output;
  int64_t shared = 0;
  for (const BlockLayer& layer : layers.subspan(1)) {
    const WindowAxis& height = layer.conv.window.height;
    shared += (inputs_of(height, {0, 1}).size - 1) / height.stride;
  }
  const int64_t wasted = round_up(rows, threads) - rows + (threads - 1) * shared / 2;
  return 8 * wasted <= rows && shares_out_pixels(last);
}

// In bands or one layer after the other, the bits are the same.
void convolve_block(KernelContext& context, const ConvolutionBlock& block, const float* x,
                    float* y) {
  const std::span<const BlockLayer> layers = block.layers;
  const Convolution& last = layers.back().conv;
  if (last.batch == 0) return;
  const auto threads_of = [](const BlockLayer& layer) { return threads_for(layer.conv); };
  const Convolution& busiest = std::ranges::max_element(layers, {}, threads_of)->conv;
  const int64_t threads = threads_for(busiest);
  const int64_t height = last.window.height.output;
  const int64_t rows = last.batch * height;
  const int64_t channels = last.out_channels;
  const Images images =
      Images::inputs(layers.front().conv, x).gated({block.gate, block.gate_stride});
  float* const row_sums = block.means != nullptr ? context.scratch(rows * channels) : nullptr;
  if (!has_rows_for(layers, threads) || (layers.size() == 1 && row_sums == nullptr)) {
    convolve_one_by_one(context, layers, images, y);
    if (row_sums == nullptr) return;
    run_tasks(last, threads,
              [&](int64_t task) { sum_rows(last, y, part_of(rows, threads, task), row_sums); });
  } else {
    const Block bands(context, layers, images, y, row_sums);
    run_tasks(busiest, threads, [&](int64_t task) { bands.compute(part_of(rows, threads, task)); });
  }
  const float scale = 1 / static_cast<float>(height * last.window.width.output);
  for (int64_t image = 0; row_sums != nullptr && image < last.batch; ++image) {
    simd().reduce(Reduction::sum, {height, channels, channels},
                  row_sums + image * height * channels, block.means + image * channels, scale);
  }
}

const auto kBlockKernels = Registrar(BackendKind::cpu).add<convolve_block>(kernel::convolve_block);

}  // namespace
}  // namespace hr::cpu
