// Pools. Finding a window takes more instructions than reading it, so a thread makes the same
// result in several planes. The gradient gathers, so it needs no atomics.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/floats.cuh"
#include "kernels/cuda/simt/planes.cuh"
#include "kernels/pooling.hpp"

namespace hr::cuda {
namespace {

constexpr int kPlanes = 8;

// One pixel in each of up to kPlanes planes. A plane is one channel of one image. With channels
// first they are neighbours, and the whole batch counts as one image. With channels last they lie
// `step` channels apart, so that neighbouring threads take neighbouring channels.
struct Stack {
  int64_t image;
  int64_t first_channel;
  int64_t step;
  int planes;
  int64_t row;
  int64_t column;

  // Planes past the last one repeat it, so that no load has to wait for a branch.
  __device__ int64_t offset(const Planes& of, int plane, int64_t pixel) const {
    const int64_t channel = first_channel + (plane < planes ? plane : planes - 1) * step;
    return of.offset(image, channel, pixel);
  }
};

Planes planes_of(const Gpu& gpu, const Pool& pool, int64_t pixels) {
  const bool first = gpu.layout() == Layout::channels_first;
  return {gpu.layout(), first ? pool.batch * pool.channels : pool.channels, pixels};
}

template <class Body>
struct StackLoop {
  bool channels_last;
  int64_t channels;
  int64_t height;
  int64_t width;
  Body body;

  __device__ void operator()(int64_t at) const {
    const int64_t runs = runs_of(kPlanes, channels);
    const int64_t pixel = channels_last ? at / runs : at;
    const int64_t line = pixel / width;
    const int64_t outer = line / height;
    const int64_t first = channels_last ? at - pixel * runs : outer * kPlanes;
    const int64_t step = channels_last ? runs : 1;
    const int64_t rest = channels_last ? runs_of(runs, channels - first) : channels - first;
    body(Stack{channels_last ? outer : 0, first, step,
               rest < kPlanes ? static_cast<int>(rest) : kPlanes, line - outer * height,
               pixel - line * width});
  }
};

// Queues body(stack) for all the elements of the pool's planes, if they have these sides.
template <class Body>
void for_each_stack(const Gpu& gpu, const Pool& pool, int64_t height, int64_t width,
                    const Body& body) {
  const bool last = gpu.layout() == Layout::channels_last;
  const int64_t channels = planes_of(gpu, pool, 1).channels;
  for_each(gpu.queue, (last ? pool.batch : 1) * runs_of(kPlanes, channels) * height * width,
           StackLoop<Body>{last, channels, height, width, body});
}

// Calls visit(i) for each i below kPlanes, with the loop unrolled so that arrays stay in registers.
template <class Visit>
__device__ __forceinline__ void for_each_plane(Visit visit) {
#pragma unroll
  for (int i = 0; i < kPlanes; ++i) visit(i);
}

// The sum of a window's values so far, or the largest of them and its position.
struct Pooled {
  float value;
  int32_t position;

  __device__ void take(bool largest, float next, int64_t place) {
    const bool wins = next > value || next != next;
    value = largest ? (wins ? next : value) : value + next;
    position = wins ? static_cast<int32_t>(place) : position;
  }
};

void pool(const Gpu& gpu, const Pool& pool, Input x, Output y, int32_t* positions) {
  const WindowAxis height = pool.window.height;
  const WindowAxis width = pool.window.width;
  const Planes of_x = planes_of(gpu, pool, height.input * width.input);
  const Planes of_y = planes_of(gpu, pool, height.output * width.output);
  const bool largest = pool.kind == PoolKind::max;
  for_each_stack(gpu, pool, height.output, width.output, [=] __device__(const Stack& stack) {
    const PoolTaps rows = taps_of(pool.kind, height, stack.row);
    const PoolTaps columns = taps_of(pool.kind, width, stack.column);
    const Pooled start{largest ? -INFINITY : 0, first_position(pool, rows, columns)};
    Pooled results[kPlanes];
    for_each_plane([&](int i) { results[i] = start; });
    for (int64_t row = rows.first; row < rows.end; row += height.dilation) {
#pragma unroll 1
      for (int64_t column = columns.first; column < columns.end; column += width.dilation) {
        const int64_t place = row * width.input + column;
        for_each_plane(
            [&](int i) { results[i].take(largest, get(x, stack.offset(of_x, i, place)), place); });
      }
    }
    for_each_plane([&](int i) {
      if (i >= stack.planes) return;
      const float result = results[i].value;
      const int64_t at = stack.offset(of_y, i, stack.row * width.output + stack.column);
      put(y, at, largest ? result : result / (rows.divisor * columns.divisor));
      if (positions != nullptr) positions[at] = results[i].position;
    });
  });
}

void pool_gradient(const Gpu& gpu, const Pool& pool, Input dy, const int32_t* positions,
                   Output dx) {
  const WindowAxis height = pool.window.height;
  const WindowAxis width = pool.window.width;
  const Planes of_x = planes_of(gpu, pool, height.input * width.input);
  const Planes of_y = planes_of(gpu, pool, height.output * width.output);
  for_each_stack(gpu, pool, height.input, width.input, [=] __device__(const Stack& stack) {
    const PoolReaders rows = readers_of(pool.kind, height, stack.row);
    const PoolReaders columns = readers_of(pool.kind, width, stack.column);
    const int64_t place = stack.row * width.input + stack.column;
    float totals[kPlanes] = {};
    const auto gather = [&](int64_t row, int64_t column) {
      const int64_t reader = row * width.output + column;
      if (pool.kind == PoolKind::max) {
        return for_each_plane([&](int i) {
          const float slope = get(dy, stack.offset(of_y, i, reader));
          totals[i] += positions[stack.offset(of_y, i, reader)] == place ? slope : 0;
        });
      }
      const PoolTaps down = taps_of(pool.kind, height, row);
      const PoolTaps across = taps_of(pool.kind, width, column);
      if (!is_tap(height, down, stack.row) || !is_tap(width, across, stack.column)) return;
      const float share = 1 / (down.divisor * across.divisor);
      for_each_plane([&](int i) { totals[i] += get(dy, stack.offset(of_y, i, reader)) * share; });
    };
    for (int64_t row = rows.first; row < rows.end; ++row) {
#pragma unroll 1
      for (int64_t column = columns.first; column < columns.end; ++column) gather(row, column);
    }
    for_each_plane([&](int i) {
      if (i < stack.planes) put(dx, stack.offset(of_x, i, place), totals[i]);
    });
  });
}

const auto kPoolingKernels =
    Registrar(BackendKind::cuda).add<pool>(kernel::pool).add<pool_gradient>(kernel::pool_gradient);

}  // namespace
}  // namespace hr::cuda
