// One launch of the direct forward pass or input gradient: packed filters times Patches.
#pragma once

#include "kernels/cuda/convolution/epilogue.cuh"
#include "kernels/cuda/convolution/implicit_gemm.cuh"
#include "kernels/cuda/convolution/patches.cuh"

namespace hr::cuda {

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
        left[i] =
            load_if(wanted && row_ + i * kWarpSize < rows, filters + ptrdiff_t{i} * kWarpSize);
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

  // Finishes some of a channel's sums, and stores those that are `wanted` at their offsets.
  template <int Count>
  __device__ void store(int channel, const int (&offsets)[Count], const bool (&wanted)[Count],
                        const float (&sums)[Count]) const {
    const ChannelAffine affine(epilogue, channel);
    const int plane = channel * target.plane;
    float residuals[Count] = {};
    if (epilogue.residual != nullptr) {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        residuals[i] = load_if(wanted[i], plain(epilogue.residual) + (plane + offsets[i]));
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const float value = rectified(epilogue.activation, affine(sums[i]) + residuals[i]);
      if (wanted[i]) target.data[plane + offsets[i]] = value;
    }
  }

  template <int Rows, int Columns>
  __device__ void store(int group, int row, int column, const float (&sums)[Rows][Columns]) const {
    int offsets[Columns];
    bool wanted[Columns];
#pragma unroll
    for (int i = 0; i < Columns; ++i) {
      offsets[i] = target.offset_of(pixel(column + i * kWarpSize));
      wanted[i] = column + i * kWarpSize < shape.columns;
    }
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      if (row + i * kWarpSize >= shape.rows) break;
      store(group * shape.rows + row + i * kWarpSize, offsets, wanted, sums[i]);
    }
  }
};

// For at most kMostThinRows. `window` is that of the patches. In depthwise.cu.
void filter_thinly(Queue queue, const Filtering& problem, const Window& window);

}  // namespace hr::cuda
