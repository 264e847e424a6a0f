// Pools. Finding a window takes more instructions than reading it, so a thread makes the same
// result in several planes. The gradient gathers, so it needs no atomics.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/floats.cuh"
#include "kernels/cuda/simt/planes.cuh"
#include "kernels/pooling.hpp"

namespace hr::cuda {
namespace {

constexpr int kPlanes = 8;

// The planes of a pool's inputs or outputs, in stacks of kPlanes. A plane is one channel of one
// image. With channels first, a stack's planes are neighbours, and the whole batch counts as one
// image. With channels last they lie apart, so that neighbouring threads take neighbouring
// channels.
struct StackedPlanes : Planes {
  StackedPlanes(Layout layout, const Pool& pool, int64_t pixel_count)
      : Planes(layout,
               layout == Layout::channels_first ? pool.batch * pool.channels : pool.channels,
               pixel_count),
        step(layout == Layout::channels_first ? pixel_count : runs_of(kPlanes, pool.channels)) {}

  int64_t step;  // From an element to that of the stack's next plane.
};

// One pixel in each plane of a stack.
struct Stack {
  int64_t image;
  int64_t first_channel;
  int planes;
  int64_t row;
  int64_t column;

  struct Offsets {
    int64_t first;
    int64_t step;

    __device__ int64_t operator[](int plane) const { return first + plane * step; }
  };

  __device__ Offsets at(const StackedPlanes& of, int64_t pixel) const {
    return {of.offset(image, first_channel, pixel), of.step};
  }
};

// Zero unless `wanted`.
__device__ float value_if(bool wanted, const float* at) { return load_if(wanted, at); }
__device__ float value_if(bool wanted, const uint16_t* at) { return widened(wanted ? *at : 0); }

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
    const int64_t rest = channels_last ? runs_of(runs, channels - first) : channels - first;
    body(Stack{channels_last ? outer : 0, first, rest < kPlanes ? static_cast<int>(rest) : kPlanes,
               line - outer * height, pixel - line * width});
  }
};

// Queues body(stack) for all the elements of the pool's planes, if they have these sides.
template <class Body>
void for_each_stack(const Gpu& gpu, const Pool& pool, int64_t height, int64_t width,
                    const Body& body) {
  const bool last = gpu.layout() == Layout::channels_last;
  const int64_t channels = last ? pool.channels : pool.batch * pool.channels;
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

template <class Element>
void pool_from(const Gpu& gpu, const Pool& pool, const Element* x, Output y, int32_t* positions) {
  const WindowAxis height = pool.window.height;
  const WindowAxis width = pool.window.width;
  const StackedPlanes of_x(gpu.layout(), pool, height.input * width.input);
  const StackedPlanes of_y(gpu.layout(), pool, height.output * width.output);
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
        const Stack::Offsets taps = stack.at(of_x, place);
        for_each_plane([&](int i) {
          results[i].take(largest, value_if(i < stack.planes, x + taps[i]), place);
        });
      }
    }
    for_each_plane([&](int i) {
      if (i >= stack.planes) return;
      const float result = results[i].value;
      const int64_t at = stack.at(of_y, stack.row * width.output + stack.column)[i];
      put(y, at, largest ? result : result / (rows.divisor * columns.divisor));
      if (positions != nullptr) positions[at] = results[i].position;
    });
  });
}

template <class Element>
void pool_gradient_from(const Gpu& gpu, const Pool& pool, const Element* dy,
                        const int32_t* positions, Output dx) {
  const WindowAxis height = pool.window.height;
  const WindowAxis width = pool.window.width;
  const StackedPlanes of_x(gpu.layout(), pool, height.input * width.input);
  const StackedPlanes of_y(gpu.layout(), pool, height.output * width.output);
  for_each_stack(gpu, pool, height.input, width.input, [=] __device__(const Stack& stack) {
    const PoolReaders rows = readers_of(pool.kind, height, stack.row);
    const PoolReaders columns = readers_of(pool.kind, width, stack.column);
    const int64_t place = stack.row * width.input + stack.column;
    float totals[kPlanes] = {};
    const auto gather = [&](int64_t row, int64_t column) {
      const Stack::Offsets reader = stack.at(of_y, row * width.output + column);
      if (pool.kind == PoolKind::max) {
        return for_each_plane([&](int i) {
          const float slope = value_if(i < stack.planes, dy + reader[i]);
          totals[i] += i < stack.planes && positions[reader[i]] == place ? slope : 0;
        });
      }
      const PoolTaps down = taps_of(pool.kind, height, row);
      const PoolTaps across = taps_of(pool.kind, width, column);
      if (!is_tap(height, down, stack.row) || !is_tap(width, across, stack.column)) return;
      const float share = 1 / (down.divisor * across.divisor);
      for_each_plane(
          [&](int i) { totals[i] += value_if(i < stack.planes, dy + reader[i]) * share; });
    };
    for (int64_t row = rows.first; row < rows.end; ++row) {
#pragma unroll 1
      for (int64_t column = columns.first; column < columns.end; ++column) gather(row, column);
    }
    for_each_plane([&](int i) {
      if (i < stack.planes) put(dx, stack.at(of_x, place)[i], totals[i]);
    });
  });
}

// A branch for the width at each load would take twice the registers, so each width has its kernel.
template <class Visit>
void visit_width(Input floats, Visit visit) {
  if (floats.dtype != DType::bfloat16) return visit(floats.as<float>());
  visit(reinterpret_cast<const uint16_t*>(floats.address));
}

void pool(const Gpu& gpu, const Pool& pool, Input x, Output y, int32_t* positions) {
  visit_width(x, [&](const auto* from) { pool_from(gpu, pool, from, y, positions); });
}

void pool_gradient(const Gpu& gpu, const Pool& pool, Input dy, const int32_t* positions,
                   Output dx) {
  visit_width(dy, [&](const auto* from) { pool_gradient_from(gpu, pool, from, positions, dx); });
}

const auto kPoolingKernels =
    Registrar(BackendKind::cuda).add<pool>(kernel::pool).add<pool_gradient>(kernel::pool_gradient);

}  // namespace
}  // namespace hr::cuda
