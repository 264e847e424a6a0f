// Filtering with few filters to a group, as in depthwise layers and in a first layer's input
// gradient. A thread works for one filter, and leaves what it shares with others to the L1 cache.
#include <array>

#include "kernels/cuda/convolution/filtering.cuh"

namespace hr::cuda {
namespace {

constexpr int kThinColumns = 4;

// For any window. A warp takes 128 pixels.
__global__ void __launch_bounds__(kBlockSize)
    any_window_kernel(const __grid_constant__ Filtering problem, Divisor runs, Divisor rows) {
  const auto [channel, run] = runs.divide(warp_of_grid());
  const auto [group, row] = rows.divide(channel);
  if (group >= problem.shape.products) return;
  const int column = run * kThinColumns * kWarpSize + lane_of_warp();
  const Filtering::Reader<1, kThinColumns> reader(problem, group, row, column);
  float sums[1][kThinColumns] = {};
  const Range depth = problem.depth_of(group);
#pragma unroll 3
  for (int step = depth.begin; step < depth.end; ++step) {
    float weight[1];
    float inputs[kThinColumns];
    reader.read(step, true, weight, inputs);
    add_outer_product(weight, inputs, sums);
  }
  problem.store(group, row, column, sums);
}

constexpr int kStripRows = 4;

// The extents that threads are counted through, fastest first, and the rows of a plane.
struct Strips {
  Divisor across;
  Divisor down;
  Divisor channels;
  Divisor group_channels;
  int count;
  int height;
};

// For square windows without dilation. A thread takes a strip of outputs, one above the other, and
// loads each input that they share only once.
template <int Side, int Stride>
__global__ void __launch_bounds__(kBlockSize, 3)
    strip_kernel(const __grid_constant__ Filtering problem, const __grid_constant__ Strips strips) {
  const auto index = static_cast<int>(blockIdx.x * kBlockSize + threadIdx.x);
  if (index >= strips.count) return;
  const auto [line, x] = strips.across.divide(index);
  const auto [plane, strip] = strips.down.divide(line);
  const auto [image, channel] = strips.channels.divide(plane);
  const auto [group, filter] = strips.group_channels.divide(channel);
  const Patches& patches = problem.patches;
  const Site corner = patches.site_of({image, strip * kStripRows, x});

  float sums[kStripRows] = {};
  const Range depth = problem.depth_of(group);
#pragma unroll 1
  for (int step = depth.begin; step < depth.end; step += Side * Side) {
    const uint32_t start = patches.site_of_tap(step).offset;
    const float* weights = problem.filters + (step * problem.shape.rows + filter);
#pragma unroll
    for (int column = 0; column < Side; ++column) {
      float inputs[(kStripRows - 1) * Stride + Side];
#pragma unroll
      for (int row = 0; row < (kStripRows - 1) * Stride + Side; ++row) {
        inputs[row] = patches.at(corner, patches.site(start, row, column));
      }
#pragma unroll
      for (int row = 0; row < Side; ++row) {
        const int place = (row * Side + column) * problem.shape.rows;
        const float weight = weights[place];
#pragma unroll
        for (int i = 0; i < kStripRows; ++i) sums[i] += weight * inputs[i * Stride + row];
      }
    }
  }

  int offsets[kStripRows];
  bool wanted[kStripRows];
#pragma unroll
  for (int i = 0; i < kStripRows; ++i) {
    const int y = strip * kStripRows + i;
    wanted[i] = y < strips.height;
    offsets[i] = problem.target.offset_of({image, wanted[i] ? y : 0, x});
  }
  problem.store(channel, offsets, wanted, sums);
}

using StripKernel = void (*)(Filtering, Strips);

StripKernel strip_kernel_for(const Window& window) {
  const auto is = [&](int64_t side, int64_t stride) {
    return std::ranges::all_of(
        std::array{window.height, window.width}, [&](const WindowAxis& axis) {
          return axis.kernel == side && axis.stride == stride && axis.dilation == 1;
        });
  };
  if (is(3, 1)) return strip_kernel<3, 1>;
  if (is(3, 2)) return strip_kernel<3, 2>;
  if (is(5, 1)) return strip_kernel<5, 1>;
  if (is(5, 2)) return strip_kernel<5, 2>;
  return is(7, 1) ? strip_kernel<7, 1> : nullptr;
}

}  // namespace

void filter_thinly(Queue queue, const Filtering& problem, const Window& window) {
  const GemmShape& shape = problem.shape;
  const int64_t channels = int64_t{shape.rows} * shape.products;
  if (const StripKernel kernel = strip_kernel_for(window)) {
    const int64_t down = runs_of(kStripRows, window.height.output);
    const int64_t count = shape.columns / window.height.output * down * channels;
    return launch(
        queue, {static_cast<unsigned>(runs_of(kBlockSize, count))}, kernel, problem,
        Strips{Divisor(window.width.output), Divisor(down), Divisor(channels), Divisor(shape.rows),
               static_cast<int>(count), static_cast<int>(window.height.output)});
  }
  const int64_t runs = runs_of(int64_t{kThinColumns} * kWarpSize, shape.columns);
  launch(queue, {static_cast<unsigned>(runs_of(kBlockSize / kWarpSize, runs * channels))},
         any_window_kernel, problem, Divisor(runs), Divisor(shape.rows));
}

}  // namespace hr::cuda
