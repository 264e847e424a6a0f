// The direct forward pass and input gradient. Both multiply packed filters by Patches.
#include <numeric>
#include <vector>

#include "kernels/cuda/convolution/epilogue.cuh"
#include "kernels/cuda/convolution/implicit_gemm.cuh"
#include "kernels/cuda/convolution/passes.hpp"
#include "kernels/cuda/convolution/patches.cuh"

namespace hr::cuda {
namespace {

// The images that a launch makes: every `row_step`-th and `column_step`-th element of each plane.
struct Target {
  float* data;
  int image;  // Strides, in elements.
  int plane;
  int row_step;
  int column_step;

  __device__ int offset_of(Pixel pixel) const {
    return pixel.image * image + pixel.y * row_step + pixel.x * column_step;
  }
};

// A product for each group of channels, with a row for each filter and a column for each pixel.
struct Filtering {
  static constexpr bool kDepthIsContiguous = false;

  GemmShape shape;
  int depth;
  const float* filters;  // (groups, depth, rows)
  Patches patches;
  Target target;
  ConvolutionEpilogue epilogue;

  __device__ Range depth_of(int group) const { return {group * depth, (group + 1) * depth}; }

  // Columns past the last one repeat it, and are not stored.
  __device__ Pixel pixel(int column) const {
    return patches.pixel(std::min(column, shape.columns - 1));
  }

  template <int Rows, int Columns>
  class Reader {
   public:
    __device__ Reader(const Filtering& problem, int /*group*/, int row, int column)
        : problem_(problem), row_(row) {
#pragma unroll
      for (int i = 0; i < Columns; ++i) {
        pixels_[i] = problem.patches.site_of(problem.pixel(column + i * kWarpSize));
      }
    }

    __device__ void read(int step, bool wanted, float (&left)[Rows],
                         float (&right)[Columns]) const {
      const int rows = problem_.shape.rows;
      const float* filters = problem_.filters + (static_cast<uint32_t>(step) * rows + row_);
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
        left[i] = wanted && row_ + i * kWarpSize < rows ? filters[i * kWarpSize] : 0;
      }
      const Site tap = problem_.patches.site_of_tap(step);
#pragma unroll
      for (int i = 0; i < Columns; ++i) right[i] = problem_.patches.at(pixels_[i], tap, wanted);
    }

   private:
    const Filtering& problem_;
    int row_;
    Site pixels_[Columns];
  };

  template <int Rows, int Columns>
  __device__ void store(int group, int row, int column, const float (&sums)[Rows][Columns]) const {
    int offsets[Columns];
#pragma unroll
    for (int j = 0; j < Columns; ++j) offsets[j] = target.offset_of(pixel(column + j * kWarpSize));
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      if (row + i * kWarpSize >= shape.rows) break;
      const int channel = group * shape.rows + row + i * kWarpSize;
      const ChannelEpilogue finish(epilogue, channel);
      // Loaded together, since the compiler cannot move a load past a store.
      float residuals[Columns] = {};
#pragma unroll
      for (int j = 0; j < Columns && epilogue.residual != nullptr; ++j) {
        residuals[j] = epilogue.residual[channel * target.plane + offsets[j]];
      }
#pragma unroll
      for (int j = 0; j < Columns; ++j) {
        if (column + j * kWarpSize >= shape.columns) break;
        target.data[channel * target.plane + offsets[j]] = finish(sums[i][j], residuals[j]);
      }
    }
  }
};

constexpr int kThinColumns = 4;

// A warp takes one filter over 128 pixels, and leaves their shared inputs to the L1 cache.
__global__ void __launch_bounds__(kBlockSize)
    thin_filtering_kernel(const __grid_constant__ Filtering problem, Divisor runs, Divisor rows) {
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

void filter(Queue queue, const Filtering& problem) {
  const GemmShape& shape = problem.shape;
  if (shape.rows > kMostThinRows) {
    return implicit_gemm(queue, choose_gemm_tile(shape, queue.context.multiprocessors()), problem);
  }
  const int64_t runs = runs_of(kThinColumns * kWarpSize, shape.columns);
  const int64_t blocks = runs_of(kBlockSize / kWarpSize, runs * shape.rows * shape.products);
  launch(queue, {static_cast<unsigned>(blocks)}, thin_filtering_kernel, problem, Divisor(runs),
         Divisor(shape.rows));
}

// Along one axis, a part of a pass that is a plain sliding window: it makes every `output_step`-th
// output from `first_output` on, with every `tap_step`-th tap from `first_tap` on.
struct Phase {
  WindowAxis axis;
  int64_t first_output = 0;
  int64_t output_step = 1;
  int64_t first_tap = 0;
  int64_t tap_step = 1;
};

// Inputs that lie a stride apart are read by the same taps. So the input gradient falls into
// phases of stride 1 over dy, and no product is spent on the zeros between dy's elements.
std::vector<Phase> gradient_phases(const WindowAxis& axis) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t period = axis.stride / common;
  std::vector<Phase> phases;
  for (int64_t tap = 0; tap < std::min(period, axis.kernel); ++tap) {
    const int64_t position = tap * axis.dilation - axis.before;  // That output 0 reads.
    const int64_t first = (position % axis.stride + axis.stride) % axis.stride;
    if (first >= axis.input) continue;
    const WindowAxis over_dy{.input = axis.output,
                             .output = runs_of(axis.stride, axis.input - first),
                             .kernel = runs_of(period, axis.kernel - tap),
                             .dilation = -axis.dilation / common,
                             .before = (position - first) / axis.stride};
    phases.push_back({over_dy, first, axis.stride, tap, period});
  }
  return phases;
}

// One pass, or one pair of its phases.
struct Sweep {
  const Convolution& conv;
  bool backward;
  Phase height;
  Phase width;

  int64_t from_channels() const { return backward ? conv.out_channels : conv.in_channels; }
  int64_t to_channels() const { return backward ? conv.in_channels : conv.out_channels; }
  int64_t rows() const { return to_channels() / conv.groups; }
  int64_t depth() const {
    return from_channels() / conv.groups * height.axis.kernel * width.axis.kernel;
  }
};

// Copies the sweep's weights into the order of Filtering::filters.
void pack_filters(Kernels& kernels, const Sweep& sweep, const float* weights, float* packed) {
  const Convolution& conv = sweep.conv;
  const int64_t rows = sweep.rows();
  const int64_t group = sweep.depth() * rows;
  if (!sweep.backward) {
    return kernels.copy(DType::float32,
                        {.rank = 3,
                         .count = conv.groups * group,
                         .extent = {conv.groups, sweep.depth(), rows},
                         .a_stride = {group, 1, sweep.depth()},
                         .b_stride = {group, rows, 1}},
                        weights, packed);
  }
  const int64_t channels = conv.out_channels / conv.groups;
  const int64_t kernel_width = conv.window.width.kernel;
  const int64_t taps_across = sweep.width.axis.kernel;
  kernels.copy(DType::float32,
               {.rank = 5,
                .count = conv.groups * group,
                .extent = {conv.groups, channels, sweep.height.axis.kernel, taps_across, rows},
                .a_stride = {channels * filter_size(conv), filter_size(conv),
                             sweep.height.tap_step * kernel_width, sweep.width.tap_step,
                             conv.window.height.kernel * kernel_width},
                .b_stride = {group, group / channels, taps_across * rows, rows, 1}},
               weights + sweep.height.first_tap * kernel_width + sweep.width.first_tap, packed);
}

void run(const Gpu& gpu, const Sweep& sweep, const float* from, const float* weights,
         const ConvolutionEpilogue& epilogue, float* to, WeightCache& cache) {
  const auto& [conv, backward, height, width] = sweep;
  const std::shared_ptr<const float> filters =
      cache.get(weights,
                {backward ? WeightCache::filters_backward : WeightCache::filters_forward, conv.tile,
                 conv.groups, conv.in_channels, conv.out_channels, conv.window.height.kernel,
                 conv.window.width.kernel, height.first_tap, height.tap_step, width.first_tap,
                 width.tap_step},
                sweep.depth() * sweep.to_channels(),
                [&](float* packed) { pack_filters(gpu.kernels, sweep, weights, packed); });

  const int64_t from_image = sweep.from_channels() * height.axis.input * width.axis.input;
  const int64_t to_width = backward ? conv.window.width.input : conv.window.width.output;
  const int64_t to_plane = backward ? input_pixels(conv) : output_pixels(conv);
  const int64_t to_image = sweep.to_channels() * to_plane;
  const int64_t at_once = images_at_once(conv);
  for (int64_t first = 0; first < conv.batch; first += at_once) {
    const int64_t images = std::min(at_once, conv.batch - first);
    const Target target{to + first * to_image + height.first_output * to_width + width.first_output,
                        static_cast<int>(to_image), static_cast<int>(to_plane),
                        static_cast<int>(height.output_step * to_width),
                        static_cast<int>(width.output_step)};
    gpu.await_input(conv, first + images, gpu.queue());
    filter(
        gpu.queue(),
        {.shape = {static_cast<int>(sweep.rows()),
                   static_cast<int>(images * height.axis.output * width.axis.output),
                   static_cast<int>(conv.groups)},
         .depth = static_cast<int>(sweep.depth()),
         .filters = filters.get(),
         .patches = {from + first * from_image, sweep.from_channels(), {height.axis, width.axis}},
         .target = target,
         .epilogue = from_element(epilogue, first * to_image)});
  }
}

}  // namespace

void convolve_directly(const Gpu& gpu, const Convolution& conv, const float* x,
                       const float* weights, const ConvolutionEpilogue& epilogue, float* y,
                       WeightCache& cache) {
  run(gpu, {conv, false, {conv.window.height}, {conv.window.width}}, x, weights, epilogue, y,
      cache);
}

void direct_input_gradient(const Gpu& gpu, const Convolution& conv, const float* dy,
                           const float* weights, float* dx, WeightCache& cache) {
  const std::vector<Phase> rows = gradient_phases(conv.window.height);
  const std::vector<Phase> columns = gradient_phases(conv.window.width);
  int64_t covered = 0;
  for (const Phase& row : rows) {
    for (const Phase& column : columns) covered += row.axis.output * column.axis.output;
  }
  if (covered < input_pixels(conv)) {
    gpu.kernels.fill(dx, conv.batch * conv.in_channels * input_pixels(conv), 0);
  }
  for (const Phase& row : rows) {
    for (const Phase& column : columns)
      run(gpu, {conv, true, row, column}, dy, weights, {}, dx, cache);
  }
}

}  // namespace hr::cuda
