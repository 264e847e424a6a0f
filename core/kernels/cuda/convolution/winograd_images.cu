// The transforms of x, y and dy. A warp takes 32 neighbouring tiles, one to a lane, through a few
// channels. Warps share nothing, so there is no shared memory and no barrier.
#include "kernels/cuda/convolution/epilogue.cuh"
#include "kernels/cuda/convolution/tile_access.cuh"
#include "kernels/cuda/convolution/winograd_kernels.hpp"
#include "kernels/cuda/simt/divisor.cuh"
#include "kernels/cuda/simt/launch.cuh"

namespace hr::cuda {
namespace {

constexpr int kThreads = 128;

// What all the warps of a launch are told.
struct Job {
  Transformed transformed;
  Plane plane;
  int64_t first_image;
  int first_tile;  // Within that image.
  int tiles;
  int channels_per_warp;
  Divisor warps_across;  // Those that take the same channels.
  Divisor tiles_per_image;
  Divisor tiles_across;

  Job(const Tiling& tiling, const TileGroup& group, const Transformed& points, const Plane& images)
      : transformed(points),
        plane(images),
        first_image(group.first / tiling.per_image),
        first_tile(static_cast<int>(group.first % tiling.per_image)),
        tiles(group.count),
        channels_per_warp(group.channels_per_warp),
        warps_across(group.padded / kWarpSize),
        tiles_per_image(tiling.per_image),
        tiles_across(tiling.across) {}

  Grid grid() const {
    const int64_t warps = warps_across.value() * runs_of(channels_per_warp, transformed.channels);
    return {static_cast<unsigned>(runs_of(kThreads / kWarpSize, warps)), kThreads};
  }
};

// One lane's part of a job.
template <class Tile>
class Lane {
 public:
  __device__ explicit Lane(const Job& job) : job_(job) {
    const auto [run, warp] = job.warps_across.divide(warp_of_grid());
    first_channel_ = run * job.channels_per_warp;
    tile_ = warp * kWarpSize + lane_of_warp();
    const auto [image, place] = job.tiles_per_image.divide(job.first_tile + tile_);
    const auto [row, column] = job.tiles_across.divide(place);
    image_ = job.first_image + image;
    row_ = row;
    column_ = column;
  }

  // The tile that starts this far above and to the left of the lane's outputs.
  template <int Rows, int Halo = 0>
  __device__ TileAccess<Rows, Tile::kOutputs, Halo> access(int above = 0, int before = 0) const {
    return {job_.plane, row_ * Tile::rows(Tile::kOutputs) - above,
            column_ * Tile::kOutputs - before, tile_ < job_.tiles};
  }

  // Whether the next lane on that side has the next tile of the same row.
  __device__ bool has_left_neighbour() const { return lane_of_warp() > 0 && column_ > 0; }
  __device__ bool has_right_neighbour() const {
    return lane_of_warp() < kWarpSize - 1 && column_ < job_.tiles_across.value() - 1 &&
           tile_ + 1 < job_.tiles;
  }

  __device__ int64_t plane_offset(int channel) const {
    return (image_ * job_.transformed.channels + channel) *
           (int64_t{job_.plane.height} * job_.plane.width);
  }

  __device__ __forceinline__ auto load_points(int channel) const {
    const float* first = points_of(channel);
    typename Tile::Points points{};
    if (tile_ >= job_.tiles) return points;
    for_each_element(points, [&](int point, float& value) {
      value = first[int64_t{point} * job_.transformed.point_stride];
    });
    return points;
  }

  template <class Points>
  __device__ __forceinline__ void store_points(int channel, const Points& points) const {
    float* first = points_of(channel);
    for_each_element(points, [&](int point, float value) {
      first[int64_t{point} * job_.transformed.point_stride] = value;
    });
  }

  // Calls use(channel, load(channel)) for each of the warp's channels. The next channel's loads,
  // into a second set of registers, are under way while this one is used.
  template <class Load, class Use>
  __device__ __forceinline__ void for_each_channel(Load load, Use use) const {
    const int end = std::min(first_channel_ + job_.channels_per_warp, job_.transformed.channels);
    if (first_channel_ >= end) return;
    auto next = load(first_channel_);
#pragma unroll 1
    for (int channel = first_channel_; channel < end; ++channel) {
      const auto current = copied_here(next);
      if (channel + 1 < end) next = load(channel + 1);
      use(channel, current);
    }
  }

 private:
  __device__ float* points_of(int channel) const {
    const Transformed& all = job_.transformed;
    return all.data + int64_t{channel} * all.channel_stride + int64_t{tile_} * all.tile_stride;
  }

  const Job& job_;
  int first_channel_;
  int tile_;  // Within the group.
  int64_t image_;
  int row_;  // In tiles.
  int column_;
};

// Fills in the halos that the neighbouring lanes have loaded as their own columns.
template <int Own, int Rows, int Columns>
__device__ __forceinline__ void receive_halos(Block<Rows, Columns>& inputs, bool left, bool right) {
  constexpr int kHalo = (Columns - Own) / 2;
#pragma unroll
  for (float (&row)[Columns] : inputs.at) {
#pragma unroll
    for (int i = 0; i < kHalo; ++i) {
      const float from_left = __shfl_up_sync(kWholeWarp, row[Own + i], 1);
      const float from_right = __shfl_down_sync(kWholeWarp, row[kHalo + i], 1);
      if (left) row[i] = from_left;
      if (right) row[kHalo + Own + i] = from_right;
    }
  }
}

// Tiles of 6 x 6 points fit in the 128 registers that allow the 16 warps that the plan counts on,
// but left alone, ptxas takes a few more. 0 leaves it alone.
template <class Tile>
constexpr int kResidentBlocks = Tile::rows(Tile::kPoints) == 6 ? 4 : 0;

template <class Tile>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<Tile>)
    input_kernel(const __grid_constant__ Job job, const float* x, int above, int before,
                 bool shuffles) {
  const Lane<Tile> lane(job);
  const bool left = shuffles && lane.has_left_neighbour();
  const bool right = shuffles && lane.has_right_neighbour();
  auto access = lane.template access<Tile::rows(Tile::kPoints), Tile::kTaps / 2>(above, before);
  access.skip_halos(left, right);
  lane.for_each_channel([&](int channel) { return access.load(x + lane.plane_offset(channel)); },
                        [&](int channel, auto inputs) {
                          if (shuffles) receive_halos<Tile::kOutputs>(inputs, left, right);
                          lane.store_points(channel, Tile::from_input(inputs));
                        });
}

template <class Tile>
__global__ void __launch_bounds__(kThreads)
    output_gradient_kernel(const __grid_constant__ Job job, const float* dy) {
  const Lane<Tile> lane(job);
  const auto access = lane.template access<Tile::rows(Tile::kOutputs)>();
  lane.for_each_channel([&](int channel) { return access.load(dy + lane.plane_offset(channel)); },
                        [&](int channel, const auto& gradients) {
                          lane.store_points(channel, Tile::from_output(gradients));
                        });
}

template <class Tile>
__global__ void __launch_bounds__(kThreads)
    output_kernel(const __grid_constant__ Job job,
                  const __grid_constant__ ConvolutionEpilogue epilogue, float* y) {
  const Lane<Tile> lane(job);
  const auto access = lane.template access<Tile::rows(Tile::kOutputs)>();
  struct Fetched {
    decltype(lane.load_points(0)) products;
    ChannelAffine affine;
  };
  const auto fetch = [&](int channel) {
    return Fetched{lane.load_points(channel), {epilogue, channel}};
  };
  lane.for_each_channel(fetch, [&](int channel, const Fetched& fetched) {
    const int64_t plane = lane.plane_offset(channel);
    typename Tile::Output outputs = Tile::to_output(fetched.products);
    for_each_element(outputs, [&](int, float& value) { value = fetched.affine(value); });
    if (epilogue.residual != nullptr) {
      for_each_element(access.load(plain(epilogue.residual) + plane), [&](int i, float residual) {
        outputs.at[i / Tile::kOutputs][i % Tile::kOutputs] += residual;
      });
    }
    for_each_element(outputs,
                     [&](int, float& value) { value = rectified(epilogue.activation, value); });
    access.store(y + plane, outputs);
  });
}

Plane output_plane(const Convolution& conv, std::initializer_list<const float*> tensors) {
  return plane_of(conv.window.height.output, conv.window.width.output, 0, conv.tile, tensors);
}

}  // namespace

void transform_input(const Convolution& conv, const TileGroup& group, const float* x,
                     const Transformed& inputs) {
  const WindowAxis& height = conv.window.height;
  const WindowAxis& width = conv.window.width;
  const Tiling tiling(conv);
  const Job job(
      tiling, group, inputs,
      plane_of(height.input, width.input, tiling.taps / 2 - width.before, conv.tile, {x}));
  visit_tile(tiling, [&]<class Tile>(Tile) {
    launch(group.queue, job.grid(), input_kernel<Tile>, job, x, static_cast<int>(height.before),
           static_cast<int>(width.before), group.shuffles);
  });
}

void transform_output_gradient(const Convolution& conv, const TileGroup& group, const float* dy,
                               const Transformed& gradients) {
  const Tiling tiling(conv);
  const Job job(tiling, group, gradients, output_plane(conv, {dy}));
  visit_tile(tiling, [&]<class Tile>(Tile) {
    launch(group.queue, job.grid(), output_gradient_kernel<Tile>, job, dy);
  });
}

void restore_output(const Convolution& conv, const TileGroup& group, const Transformed& products,
                    const ConvolutionEpilogue& epilogue, float* y) {
  const Tiling tiling(conv);
  const Job job(tiling, group, products, output_plane(conv, {y, epilogue.residual}));
  visit_tile(tiling, [&]<class Tile>(Tile) {
    launch(group.queue, job.grid(), output_kernel<Tile>, job, epilogue, y);
  });
}

}  // namespace hr::cuda
