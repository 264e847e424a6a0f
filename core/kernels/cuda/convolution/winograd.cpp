// Winograd's pipeline. Each group of tiles is transformed, multiplied with one batched GEMM and
// transformed back, and the groups take turns on two streams. The products are never in TF32,
// whose rounding the last transform would magnify to 2e-3 or more.
#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "base/sizes.hpp"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/cuda/convolution/winograd_kernels.hpp"

namespace hr::cuda {
namespace {

// Divides the compute stream's time among the phases, if the call is being profiled.
class PhaseClock {
 public:
  using Phase = double PhaseSeconds::*;

  PhaseClock(Device& device, PhaseSeconds* phases) : device_(device), phases_(phases) {
    end_of(nullptr);
  }

  void end_of(Phase phase) {
    if (phases_ != nullptr) laps_.emplace_back(phase, device_.record_timed(Stream::compute));
  }

  // Waits for the device.
  void report() const {
    for (size_t lap = 1; lap < laps_.size(); ++lap) {
      const auto& [phase, end] = laps_[lap];
      end->wait();
      phases_->*phase += end->seconds_since(*laps_[lap - 1].second);
    }
  }

 private:
  Device& device_;
  PhaseSeconds* phases_;
  std::vector<std::pair<Phase, EventPtr>> laps_;
};

// While it lives, the side stream runs beside the compute stream.
class Fork {
 public:
  Fork(CudaDevice& device, bool wanted) : device_(device), wanted_(wanted) {
    if (wanted) device.order_after(device.side_queue(), device.record(Stream::compute));
  }
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;

  // Also after an error, since the workspace is about to be released.
  ~Fork() {
    try {
      if (wanted_) device_.order_after(Stream::compute, device_.record(device_.side_queue()));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The device has failed, and its next use will say so.
    }
  }

 private:
  CudaDevice& device_;
  bool wanted_;
};

// A group, with its chain's workspace.
struct Turn {
  TileGroup group;
  int chain;
  Transformed x_side;
  Transformed y_side;
};

class Pipeline {
 public:
  Pipeline(const Gpu& gpu, const Convolution& conv, ConvolutionPass pass)
      : gpu_(gpu), conv_(conv), tiling_(conv), techniques_(Techniques::from_environment()) {
    // Phases that overlapped could not be timed apart.
    if (conv.phases != nullptr) techniques_.overlap = false;
    const Context& context = gpu.queue.context;
    plan_ =
        plan_winograd(conv, pass, {context.multiprocessors(), context.cache_bytes()}, techniques_);
  }

  const Tiling& tiling() const { return tiling_; }
  const WinogradPlan& plan() const { return plan_; }

  // Queues work(turn) for each group, and orders the compute stream after them all.
  void for_each_group(FunctionRef<void(const Turn&)> work) const {
    const int64_t channel_floats = tiling_.points * plan_.group_tiles;
    const int64_t chain_floats = (conv_.in_channels + conv_.out_channels) * channel_floats;
    float* const workspace = gpu_.context.scratch(plan_.chains * chain_floats);
    if (!techniques_.overlap) await_input(gpu_, conv_, conv_.batch, gpu_.queue);
    const Fork fork(gpu_.device, plan_.chains > 1);
    for (int64_t first = 0; first < tiling_.count; first += plan_.group_tiles) {
      const auto chain = static_cast<int>(first / plan_.group_tiles % plan_.chains);
      const int64_t count = std::min(plan_.group_tiles, tiling_.count - first);
      const TileGroup group{.queue = chain == 0 ? gpu_.queue : gpu_.device.side_queue(),
                            .first = first,
                            .count = static_cast<int>(count),
                            .padded = static_cast<int>(round_up(count, kWarpTiles * plan_.splits)),
                            .channels_per_warp = plan_.channels_per_warp,
                            .shuffles = techniques_.shuffles};
      await_input(gpu_, conv_, divide_up(first + count, tiling_.per_image), group.queue);
      float* memory = workspace + chain * chain_floats;
      work(
          {group, chain, lay_out(memory, conv_.in_channels, group.padded),
           lay_out(memory + conv_.in_channels * channel_floats, conv_.out_channels, group.padded)});
    }
  }

 private:
  // As (channels, points, tiles), a warp's 32 tiles are one aligned line of 128 bytes at every
  // point, and a point's matrix has long rows. Without that technique it is (points, tiles,
  // channels).
  Transformed lay_out(float* data, int64_t channel_count, int tiles) const {
    const auto channels = static_cast<int>(channel_count);
    if (!techniques_.layout) return {data, channels, 1, tiles * channels, channels};
    return {data, channels, static_cast<int>(tiling_.points) * tiles, tiles, 1};
  }

  const Gpu& gpu_;
  const Convolution& conv_;
  Tiling tiling_;
  Techniques techniques_;
  WinogradPlan plan_{};
};

// A (channels, tiles) matrix for each of the `splits` parts of each point.
MatrixOperand matrices(const Transformed& tiles, int splits = 1) {
  const bool by_tile = tiles.channel_stride == 1;
  return {tiles.data, by_tile ? tiles.tile_stride : tiles.channel_stride, by_tile,
          tiles.point_stride / splits};
}

MatrixOperand transposed(MatrixOperand matrix) {
  matrix.transposed = !matrix.transposed;
  return matrix;
}

// At each point, y's side = filters times x's side.
Gemm product_of(const Turn& turn, const MatrixOperand& filters, int64_t points) {
  const MatrixOperand result = matrices(turn.y_side);
  Gemm product{.m = turn.y_side.channels,
               .n = turn.group.count,
               .k = turn.x_side.channels,
               .a = filters,
               .b = matrices(turn.x_side),
               .c = turn.y_side.data,
               .c_row_stride = result.row_stride,
               .batches = points,
               .c_batch_stride = result.batch_stride};
  if (result.transposed) {
    std::swap(product.m, product.n);
    product.a = transposed(std::exchange(product.b, transposed(filters)));
  }
  return product;
}

// For the input gradient, `conv` is the reversed one, and the weights are those of the original.
void run(const Gpu& gpu, const Convolution& conv, ConvolutionPass pass, const float* x,
         const float* weights, const ConvolutionEpilogue& epilogue, float* y) {
  const Pipeline pipeline(gpu, conv, pass);
  const Tiling& tiling = pipeline.tiling();
  const bool backward = pass == ConvolutionPass::input_gradient;
  const int64_t count = conv.in_channels * conv.out_channels;
  PhaseClock clock(gpu.device, conv.phases);
  const float* const filters = gpu.context.packed(
      weights,
      {backward ? WeightCache::filters_backward : WeightCache::filters_forward, conv.tile, count,
       conv.window.height.kernel, conv.window.width.kernel},
      tiling.points * count, [&](float* transformed) {
        transform_filters(gpu.queue, tiling, weights, count, backward, transformed);
        clock.end_of(&PhaseSeconds::filters);
      });
  const MatrixOperand filter_matrices{filters, backward ? conv.out_channels : conv.in_channels,
                                      backward, count};
  pipeline.for_each_group([&](const Turn& turn) {
    transform_input(conv, turn.group, x, turn.x_side);
    clock.end_of(&PhaseSeconds::input);
    gpu.blas.multiply(turn.group.queue, product_of(turn, filter_matrices, tiling.points),
                      Precision::float32);
    clock.end_of(&PhaseSeconds::product);
    restore_output(conv, turn.group, turn.y_side, epilogue, y);
    clock.end_of(&PhaseSeconds::output);
  });
  clock.report();
}

}  // namespace

void convolve_by_winograd(const Gpu& gpu, const Convolution& conv, const float* x,
                          const float* weights, const ConvolutionEpilogue& epilogue, float* y) {
  run(gpu, conv, ConvolutionPass::forward, x, weights, epilogue, y);
}

void winograd_input_gradient(const Gpu& gpu, const Convolution& conv, const float* dy,
                             const float* weights, float* dx) {
  run(gpu, reversed(conv), ConvolutionPass::input_gradient, dy, weights, {}, dx);
}

// Each chain sums its own groups, so the order of the additions does not depend on which is ahead.
void winograd_weight_gradient(const Gpu& gpu, const Convolution& conv, const float* x,
                              const float* dy, float* dweights) {
  const Pipeline pipeline(gpu, conv, ConvolutionPass::weight_gradient);
  const WinogradPlan& plan = pipeline.plan();
  const int64_t count = conv.in_channels * conv.out_channels;
  const int64_t products = pipeline.tiling().points * plan.splits;
  float* const sums = gpu.context.scratch(plan.chains * products * count);
  PhaseClock clock(gpu.device, conv.phases);
  pipeline.for_each_group([&](const Turn& turn) {
    transform_input(conv, turn.group, x, turn.x_side);
    transform_output_gradient(conv, turn.group, dy, turn.y_side);
    clock.end_of(&PhaseSeconds::input);
    gpu.blas.multiply(turn.group.queue,
                      {.m = conv.out_channels,
                       .n = conv.in_channels,
                       .k = turn.group.padded / plan.splits,
                       .a = matrices(turn.y_side, plan.splits),
                       .b = transposed(matrices(turn.x_side, plan.splits)),
                       .c = sums + turn.chain * products * count,
                       .c_row_stride = conv.in_channels,
                       .batches = products,
                       .c_batch_stride = count,
                       .accumulate = turn.group.first >= plan.chains * plan.group_tiles},
                      Precision::float32);
    clock.end_of(&PhaseSeconds::product);
  });
  restore_weight_gradient(gpu.queue, pipeline.tiling(), plan, sums, count, dweights);
  clock.end_of(&PhaseSeconds::output);
  clock.report();
}

}  // namespace hr::cuda
