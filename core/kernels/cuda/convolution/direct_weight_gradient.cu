// The direct weight gradient: dy times the transposed Patches. Its result is small and its depth,
// the pixels of the whole batch, is vast. So the depth is split among blocks, whose partial results
// are then added in a fixed order.
#include "kernels/cuda/convolution/implicit_gemm.cuh"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/cuda/convolution/patches.cuh"
#include "kernels/cuda/simt/team.cuh"
#include "kernels/reductions.hpp"

namespace hr::cuda {
namespace {

// Of a split in one launch. A shorter one would not repay its stores, and a longer one's float32
// sum could be off by 1e-5.
constexpr int64_t kFewestPixels = 256;
constexpr int64_t kMostPixels = 8192;

// A product for each split and group, with a row for each filter and a column for each tap.
struct Correlation {
  static constexpr bool kDepthIsContiguous = true;

  GemmShape shape;
  Divisor groups;
  Range pixels;
  int split_pixels;
  const float* dy;
  int dy_image;  // Its stride.
  Divisor dy_plane;
  Patches patches;
  float* partials;  // (splits, groups, rows, columns)
  bool accumulate;

  __device__ Range depth_of(int product) const {
    const int begin = pixels.begin + groups.divide(product).quotient * split_pixels;
    return {begin, std::min(begin + split_pixels, pixels.end)};
  }

  template <int Rows, int Columns>
  class Reader {
   public:
    // Columns past the last one repeat it, and are not stored.
    __device__ Reader(const Correlation& problem, int product, int row, int column,
                      int column_spacing = kWarpSize)
        : problem_(problem), rows_left_(problem.shape.rows - row) {
      const int group = problem.groups.divide(product).remainder;
      const int columns = problem.shape.columns;
      channel_ = group * problem.shape.rows + row;
#pragma unroll
      for (int i = 0; i < Columns; ++i) {
        const int tap = group * columns + std::min(column + i * column_spacing, columns - 1);
        taps_[i] = problem.patches.site_of_tap(tap);
      }
    }

    __device__ void read(int step, bool wanted, float (&left)[Rows],
                         float (&right)[Columns]) const {
      const auto [image, place] = problem_.dy_plane.divide(step);
      const uint32_t plane = problem_.dy_plane.value();
      const uint32_t first =
          static_cast<uint32_t>(image) * problem_.dy_image + channel_ * plane + place;
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
        const bool there = wanted && i * kWarpSize < rows_left_;
        left[i] = load_if(there, problem_.dy + (first + i * kWarpSize * plane));
      }
      const Site pixel = problem_.patches.site_of(problem_.patches.pixel(step));
#pragma unroll
      for (int i = 0; i < Columns; ++i) right[i] = problem_.patches.at(pixel, taps_[i], wanted);
    }

   private:
    const Correlation& problem_;
    int rows_left_;
    int channel_;
    Site taps_[Columns];
  };

  // All the loads come first: one that followed a store would wait its turn, a latency for each.
  template <int Rows, int Columns>
  __device__ void store(int product, int row, int column, const float (&sums)[Rows][Columns],
                        int column_spacing = kWarpSize) const {
    const auto for_each_partial = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
        const int y = row + i * kWarpSize;
        float* line = partials + (int64_t{product * shape.rows + y} * shape.columns + column);
#pragma unroll
        for (int j = 0; j < Columns; ++j) {
          const int x = j * column_spacing;
          if (y < shape.rows && column + x < shape.columns) visit(i, j, line[x]);
        }
      }
    };
    float earlier[Rows][Columns] = {};
    if (accumulate) for_each_partial([&](int i, int j, float partial) { earlier[i][j] = partial; });
    for_each_partial([&](int i, int j, float& partial) { partial = earlier[i][j] + sums[i][j]; });
  }
};

constexpr int kThinTaps = 9;

// A warp takes up to nine taps of one filter, and its lanes divide the pixels of a split.
__global__ void __launch_bounds__(kBlockSize)
    thin_correlation_kernel(const __grid_constant__ Correlation problem, Divisor runs,
                            Divisor rows) {
  const auto [filter, run] = runs.divide(warp_of_grid());
  const auto [product, row] = rows.divide(filter);
  if (product >= problem.shape.products) return;
  const Correlation::Reader<1, kThinTaps> reader(problem, product, row, run * kThinTaps, 1);
  float sums[1][kThinTaps] = {};
  const Range depth = problem.depth_of(product);
#pragma unroll 2
  for (int step = depth.begin + lane_of_warp(); step < depth.end; step += kWarpSize) {
    float gradient[1];
    float inputs[kThinTaps];
    reader.read(step, true, gradient, inputs);
    add_outer_product(gradient, inputs, sums);
  }
#pragma unroll
  for (float& sum : sums[0]) sum = Team{.size = kWarpSize}.sum(sum);
  if (lane_of_warp() == 0) problem.store(product, row, run * kThinTaps, sums, 1);
}

int64_t thin_blocks(const GemmShape& shape) {
  return runs_of(kBlockSize / kWarpSize,
                 runs_of(kThinTaps, shape.columns) * shape.rows * shape.products);
}

}  // namespace

void direct_weight_gradient(const Gpu& gpu, const Convolution& conv, const float* x,
                            const float* dy, float* dweights) {
  const Queue queue = gpu.queue;
  const GemmShape whole{static_cast<int>(conv.out_channels / conv.groups),
                        static_cast<int>(filter_size(conv)), static_cast<int>(conv.groups)};
  const bool thin = whole.rows <= kMostThinRows;
  const int tile = choose_gemm_tile(whole, 1);  // Splits will fill the device.
  const int64_t blocks = thin ? thin_blocks(whole) : kGemmTiles[tile].count(whole);
  const int64_t two_waves = int64_t{thin ? 8 : 4} * queue.context.multiprocessors();
  const int64_t splits = std::clamp<int64_t>(
      two_waves / blocks, 1, runs_of(kFewestPixels, conv.batch * output_pixels(conv)));
  const int64_t weights = conv.out_channels * filter_size(conv);
  float* const partials = splits > 1 ? gpu.context.scratch(splits * weights) : nullptr;

  GemmShape shape = whole;
  shape.products *= static_cast<int>(splits);
  const int64_t dy_image = conv.out_channels * output_pixels(conv);
  const int64_t at_once = images_at_once(conv);
  for (int64_t first = 0; first < conv.batch; first += at_once) {
    const int64_t pixels = std::min(at_once, conv.batch - first) * output_pixels(conv);
    const int64_t launches = runs_of(splits * kMostPixels, pixels);
    const int64_t split_pixels = runs_of(splits * launches * kWarpSize, pixels) * kWarpSize;
    for (int64_t begin = 0; begin < pixels; begin += splits * split_pixels) {
      const Correlation problem{.shape = shape,
                                .groups = Divisor(conv.groups),
                                .pixels = {static_cast<int>(begin), static_cast<int>(pixels)},
                                .split_pixels = static_cast<int>(split_pixels),
                                .dy = dy + first * dy_image,
                                .dy_image = static_cast<int>(dy_image),
                                .dy_plane = Divisor(output_pixels(conv)),
                                .patches = {x + first * conv.in_channels * input_pixels(conv),
                                            conv.in_channels, conv.window},
                                .partials = partials != nullptr ? partials : dweights,
                                .accumulate = first > 0 || begin > 0};
      if (thin) {
        launch(queue, {static_cast<unsigned>(thin_blocks(shape))}, thin_correlation_kernel, problem,
               Divisor(runs_of(kThinTaps, shape.columns)), Divisor(shape.rows));
      } else {
        implicit_gemm(queue, tile, problem);
      }
    }
  }
  if (partials != nullptr)
    kernel::reduce(gpu, Reduction::sum, {1, splits, weights}, partials, dweights, 1);
}

}  // namespace hr::cuda
