// The transforms of the weights and of their gradient. A thread takes one filter of one channel.
#include "kernels/cuda/convolution/winograd_kernels.hpp"
#include "kernels/cuda/convolution/winograd_tile.cuh"
#include "kernels/cuda/simt/launch.cuh"

namespace hr::cuda {
namespace {

// Small, so that a layer of 64 channels still reaches many multiprocessors.
constexpr int kThreads = 64;

template <class Tile>
__global__ void __launch_bounds__(kThreads)
    filter_kernel(const float* weights, int count, bool turned, float* filters) {
  constexpr int kSize = Tile::rows(Tile::kTaps) * Tile::kTaps;
  const auto index = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  if (index >= count) return;
  typename Tile::Filter filter;
#pragma unroll
  for (int tap = 0; tap < kSize; ++tap) {
    filter.at[tap / Tile::kTaps][tap % Tile::kTaps] =
        weights[index * kSize + (turned ? kSize - 1 - tap : tap)];
  }
  for_each_element(Tile::from_filter(filter), [&](int point, float value) {
    filters[int64_t{point} * count + index] = value;
  });
}

template <class Tile>
__global__ void __launch_bounds__(kThreads)
    weight_gradient_kernel(const float* sums, int chains, int splits, int count, float* dweights) {
  constexpr int kSize = Tile::rows(Tile::kTaps) * Tile::kTaps;
  constexpr int kPoints = Tile::rows(Tile::kPoints) * Tile::kPoints;
  const auto index = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  if (index >= count) return;
  const int64_t point_stride = int64_t{splits} * count;
  typename Tile::Points totals{};
#pragma unroll 1
  for (int part = 0; part < chains * splits; ++part) {
    const float* first =
        sums + part / splits * point_stride * kPoints + int64_t{part % splits} * count + index;
    for_each_element(totals,
                     [&](int point, float& total) { total += first[point * point_stride]; });
  }
  for_each_element(Tile::to_filter(totals),
                   [&](int tap, float value) { dweights[index * kSize + tap] = value; });
}

Grid grid_for(int64_t count) { return {static_cast<unsigned>(runs_of(kThreads, count)), kThreads}; }

}  // namespace

void transform_filters(Queue queue, const Tiling& tiling, const float* weights, int64_t count,
                       bool turned, float* filters) {
  visit_tile(tiling, [&]<class Tile>(Tile) {
    launch(queue, grid_for(count), filter_kernel<Tile>, weights, static_cast<int>(count), turned,
           filters);
  });
}

void restore_weight_gradient(Queue queue, const Tiling& tiling, const WinogradPlan& plan,
                             const float* sums, int64_t count, float* dweights) {
  visit_tile(tiling, [&]<class Tile>(Tile) {
    launch(queue, grid_for(count), weight_gradient_kernel<Tile>, sums, plan.chains, plan.splits,
           static_cast<int>(count), dweights);
  });
}

}  // namespace hr::cuda
