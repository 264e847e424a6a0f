// Pools. Finding a window takes more instructions than reading it, so a thread makes the same
// result in several planes. The gradient gathers, so it needs no atomics.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/launch.cuh"
#include "kernels/pooling.hpp"

namespace hr::cuda {
namespace {

constexpr int kPlanes = 8;

// One element in each of up to kPlanes neighbouring planes. A plane is one channel of one image.
struct Stack {
  int64_t first_plane;
  int planes;
  int64_t row;
  int64_t column;
};

template <class Body>
struct StackLoop {
  int64_t planes;
  int64_t height;
  int64_t width;
  Body body;

  __device__ void operator()(int64_t at) const {
    const int64_t line = at / width;
    const int64_t run = line / height;
    const int64_t rest = planes - run * kPlanes;
    body(Stack{run * kPlanes, rest < kPlanes ? static_cast<int>(rest) : kPlanes,
               line - run * height, at - line * width});
  }
};

// Queues body(stack) for all the elements of the pool's planes, if they have these sides.
template <class Body>
void for_each_stack(Queue queue, const Pool& pool, int64_t height, int64_t width,
                    const Body& body) {
  const int64_t planes = pool.batch * pool.channels;
  for_each(queue, runs_of(kPlanes, planes) * height * width,
           StackLoop<Body>{planes, height, width, body});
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

void pool(const Gpu& gpu, const Pool& pool, const float* x, float* y, int32_t* positions) {
  const WindowAxis height = pool.window.height;
  const WindowAxis width = pool.window.width;
  const int64_t x_plane = height.input * width.input;
  const int64_t y_plane = height.output * width.output;
  const bool largest = pool.kind == PoolKind::max;
  for_each_stack(gpu.queue, pool, height.output, width.output, [=] __device__(const Stack& stack) {
    const PoolTaps rows = taps_of(pool.kind, height, stack.row);
    const PoolTaps columns = taps_of(pool.kind, width, stack.column);
    const Pooled start{largest ? -INFINITY : 0, first_position(pool, rows, columns)};
    Pooled results[kPlanes];
    for_each_plane([&](int i) { results[i] = start; });
    for (int64_t row = rows.first; row < rows.end; row += height.dilation) {
#pragma unroll 1
      for (int64_t column = columns.first; column < columns.end; column += width.dilation) {
        const int64_t place = row * width.input + column;
        const float* first = x + stack.first_plane * x_plane + place;
        for_each_plane([&](int i) {
          results[i].take(largest, load_if(i < stack.planes, first + i * x_plane), place);
        });
      }
    }
    const int64_t first = stack.first_plane * y_plane + stack.row * width.output + stack.column;
    for_each_plane([&](int i) {
      if (i >= stack.planes) return;
      const float result = results[i].value;
      y[first + i * y_plane] = largest ? result : result / (rows.divisor * columns.divisor);
      if (positions != nullptr) positions[first + i * y_plane] = results[i].position;
    });
  });
}

void pool_gradient(const Gpu& gpu, const Pool& pool, const float* dy, const int32_t* positions,
                   float* dx) {
  const WindowAxis height = pool.window.height;
  const WindowAxis width = pool.window.width;
  const int64_t x_plane = height.input * width.input;
  const int64_t y_plane = height.output * width.output;
  for_each_stack(gpu.queue, pool, height.input, width.input, [=] __device__(const Stack& stack) {
    const PoolReaders rows = readers_of(pool.kind, height, stack.row);
    const PoolReaders columns = readers_of(pool.kind, width, stack.column);
    const int64_t place = stack.row * width.input + stack.column;
    float totals[kPlanes] = {};
    // Planes past the last one repeat it, so that no load has to wait for a branch.
    const auto reader_in = [&](int i, int64_t reader) {
      return (stack.first_plane + (i < stack.planes ? i : stack.planes - 1)) * y_plane + reader;
    };
    const auto gather = [&](int64_t row, int64_t column) {
      const int64_t reader = row * width.output + column;
      if (pool.kind == PoolKind::max) {
        return for_each_plane([&](int i) {
          const float slope = dy[reader_in(i, reader)];
          totals[i] += positions[reader_in(i, reader)] == place ? slope : 0;
        });
      }
      const PoolTaps down = taps_of(pool.kind, height, row);
      const PoolTaps across = taps_of(pool.kind, width, column);
      if (!is_tap(height, down, stack.row) || !is_tap(width, across, stack.column)) return;
      const float share = 1 / (down.divisor * across.divisor);
      for_each_plane([&](int i) { totals[i] += dy[reader_in(i, reader)] * share; });
    };
    for (int64_t row = rows.first; row < rows.end; ++row) {
#pragma unroll 1
      for (int64_t column = columns.first; column < columns.end; ++column) gather(row, column);
    }
    for_each_plane([&](int i) {
      if (i < stack.planes) dx[(stack.first_plane + i) * x_plane + place] = totals[i];
    });
  });
}

const auto kPoolingKernels =
    Registrar(BackendKind::cuda).add<pool>(kernel::pool).add<pool_gradient>(kernel::pool_gradient);

}  // namespace
}  // namespace hr::cuda
