// Pools, with a thread for each result. The gradient gathers, so it needs no atomics.
#include "kernels/cuda/cuda_kernels.hpp"
#include "kernels/cuda/launch.cuh"

namespace hr::cuda {
namespace {

// An element of images with channels first. A plane is one channel of one image.
struct PlanePoint {
  int64_t plane;
  int64_t row;
  int64_t column;
};

__device__ PlanePoint point_at(int64_t at, int64_t height, int64_t width) {
  const int64_t line = at / width;
  const int64_t plane = line / height;
  return {plane, line - plane * height, at - line * width};
}

}  // namespace

void CudaKernels::pool(const Pool& pool, const float* x, float* y, int32_t* positions) {
  const WindowAxis height = pool.window.height;
  const WindowAxis width = pool.window.width;
  const int64_t count = pool.batch * pool.channels * height.output * width.output;
  for_each(queue_, count, [=] __device__(int64_t at) {
    const PlanePoint point = point_at(at, height.output, width.output);
    const PoolTaps rows = taps_of(pool.kind, height, point.row);
    const PoolTaps columns = taps_of(pool.kind, width, point.column);
    const float* plane = x + point.plane * height.input * width.input;
    const bool largest = pool.kind == PoolKind::max;
    float result = largest ? -INFINITY : 0;
    int32_t position = first_position(pool, rows, columns);
    for (int64_t row = rows.first; row < rows.end; row += height.dilation) {
      for (int64_t column = columns.first; column < columns.end; column += width.dilation) {
        const int64_t place = row * width.input + column;
        const float value = plane[place];
        if (!largest) {
          result += value;
        } else if (value > result || value != value) {
          result = value;
          position = static_cast<int32_t>(place);
        }
      }
    }
    y[at] = largest ? result : result / (rows.divisor * columns.divisor);
    if (positions != nullptr) positions[at] = position;
  });
}

void CudaKernels::pool_gradient(const Pool& pool, const float* dy, const int32_t* positions,
                                float* dx) {
  const WindowAxis height = pool.window.height;
  const WindowAxis width = pool.window.width;
  const int64_t count = pool.batch * pool.channels * height.input * width.input;
  for_each(queue_, count, [=] __device__(int64_t at) {
    const PlanePoint point = point_at(at, height.input, width.input);
    const PoolReaders rows = readers_of(pool.kind, height, point.row);
    const PoolReaders columns = readers_of(pool.kind, width, point.column);
    float total = 0;
    for (int64_t row = rows.first; row < rows.end; ++row) {
      for (int64_t column = columns.first; column < columns.end; ++column) {
        const int64_t reader = (point.plane * height.output + row) * width.output + column;
        if (pool.kind == PoolKind::max) {
          if (positions[reader] == point.row * width.input + point.column) total += dy[reader];
          continue;
        }
        const PoolTaps down = taps_of(pool.kind, height, row);
        const PoolTaps across = taps_of(pool.kind, width, column);
        if (is_tap(height, down, point.row) && is_tap(width, across, point.column)) {
          total += dy[reader] / (down.divisor * across.divisor);
        }
      }
    }
    dx[at] = total;
  });
}

}  // namespace hr::cuda
