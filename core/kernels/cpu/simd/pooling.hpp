// Pools, with the vectors across the channels. The gradient gathers instead of scattering, so every
// pixel is written once, by one thread.
#pragma once

#include "kernels/cpu/simd/math.hpp"
#include "kernels/cpu/simd_kernels.hpp"

namespace hr::cpu {
namespace {

// `Count` neighbouring vectors of one pixel's channels, which share the loops over a window.
template <int Count>
struct ChannelRun {
  static constexpr int kCount = Count;
  int64_t first;
  int64_t lanes;

  // Calls body(vector, channel).
  template <class Body>
  HR_INLINE void each(Body body) const {
    HR_UNROLL
    for (int vector = 0; vector < Count; ++vector) body(vector, first + int64_t{vector} * kLanes);
  }
};

struct PoolPixel {
  int64_t index;
  int64_t image;
  int64_t row;
  int64_t column;
};

// Calls body(pixel, run) for all the channels of the range, in images of the given sides.
template <class Body>
HR_INLINE void for_each_channel_run(const PoolRange& range, int64_t height, int64_t width,
                                    Body body) {
  constexpr int64_t kPair = int64_t{2} * kLanes;
  const int64_t channels = range.pool.channels;
  const int64_t end = range.end;
  const int64_t line = range.begin / width;
  for (PoolPixel pixel{range.begin, line / height, line % height, range.begin % width};
       pixel.index < end; ++pixel.index) {
    int64_t first = 0;
    for (; first + 2 * kPair <= channels; first += 2 * kPair) {
      body(pixel, ChannelRun<4>{first, kLanes});
    }
    for (; first + kPair <= channels; first += kPair) body(pixel, ChannelRun<2>{first, kLanes});
    for (; first < channels; first += kLanes) {
      body(pixel, ChannelRun<1>{first, smaller(kLanes, channels - first)});
    }
    if (++pixel.column < width) continue;
    pixel.column = 0;
    if (++pixel.row < height) continue;
    pixel.row = 0;
    ++pixel.image;
  }
}

HR_INLINE Ints load_positions(const int32_t* from, int64_t lanes) {
  return bits_of(load(reinterpret_cast<const float*>(from), lanes));
}

HR_INLINE void store_positions(int32_t* to, Ints positions, int64_t lanes) {
  store(reinterpret_cast<float*>(to), from_bits(positions), lanes);
}

// Each of these three reduces one vector's window: add() takes the taps, and put() stores the
// result.

struct WindowMean {
  HR_INLINE void start(int32_t /*place*/) { total = Vec{}; }
  HR_INLINE void add(Vec value, int32_t /*place*/) { total += value; }
  HR_INLINE void put(float divisor, float* y, int32_t* /*positions*/, int64_t at,
                     int64_t lanes) const {
    store(y + at, total / divisor, lanes);
  }

  Vec total;
};

// The processor's maximum drops NaN, so a sum of squares, which only NaN makes NaN, carries that.
struct WindowMaximum {
  HR_INLINE void start(int32_t /*place*/) {
    largest = splat(-INFINITY);
    squares = Vec{};
  }
  HR_INLINE void add(Vec value, int32_t /*place*/) {
    largest = value > largest ? value : largest;
    squares += value * value;
  }
  HR_INLINE void put(float /*divisor*/, float* y, int32_t* /*positions*/, int64_t at,
                     int64_t lanes) const {
    store(y + at, squares != squares ? squares : largest, lanes);
  }

  Vec largest;
  Vec squares;
};

struct WindowArgmax {
  HR_INLINE void start(int32_t place) {
    largest = splat(-INFINITY);
    places = Ints{} + place;
  }
  HR_INLINE void add(Vec value, int32_t place) {
    places = value != value ? Ints{} + place : (value > largest ? Ints{} + place : places);
    largest = larger_or_nan(value, largest);
  }
  HR_INLINE void put(float /*divisor*/, float* y, int32_t* positions, int64_t at,
                     int64_t lanes) const {
    store(y + at, largest, lanes);
    store_positions(positions + at, places, lanes);
  }

  Vec largest;
  Ints places;
};

template <class Reducer>
void pool_with(const PoolRange& shared_range, const float* x, float* y, int32_t* positions) {
  const PoolRange range = shared_range;  // A copy, which no store can alias.
  const WindowAxis& height = range.pool.window.height;
  const WindowAxis& width = range.pool.window.width;
  const int64_t channels = range.pool.channels;
  const auto reduce_window = [&]<class Run>(const PoolPixel& pixel, Run run) HR_INLINED {
    const PoolTaps rows = range.rows.taps[pixel.row];
    const PoolTaps columns = range.columns.taps[pixel.column];
    const float* image = x + pixel.image * height.input * width.input * channels;
    Reducer reducers[Run::kCount];
    run.each([&](int vector, int64_t)
                 HR_INLINED { reducers[vector].start(first_position(range.pool, rows, columns)); });
    for (int64_t row = rows.first; row < rows.end; row += height.dilation) {
      for (int64_t column = columns.first; column < columns.end; column += width.dilation) {
        const int64_t place = row * width.input + column;
        run.each([&](int vector, int64_t channel) HR_INLINED {
          reducers[vector].add(load(image + place * channels + channel, run.lanes),
                               static_cast<int32_t>(place));
        });
      }
    }
    run.each([&](int vector, int64_t channel) HR_INLINED {
      reducers[vector].put(rows.divisor * columns.divisor, y, positions,
                           pixel.index * channels + channel, run.lanes);
    });
  };
  for_each_channel_run(range, height.output, width.output, reduce_window);
}

void pool(const PoolRange& range, const float* x, float* y, int32_t* positions) {
  if (range.pool.kind != PoolKind::max) return pool_with<WindowMean>(range, x, y, positions);
  if (positions == nullptr) return pool_with<WindowMaximum>(range, x, y, positions);
  pool_with<WindowArgmax>(range, x, y, positions);
}

template <bool Largest>
void pool_gradient_as(const PoolRange& shared_range, const float* dy, const int32_t* positions,
                      float* dx) {
  const PoolRange range = shared_range;
  const WindowAxis& height = range.pool.window.height;
  const WindowAxis& width = range.pool.window.width;
  const int64_t channels = range.pool.channels;
  const auto sum_readers = [&]<class Run>(const PoolPixel& pixel, Run run) HR_INLINED {
    const PoolReaders rows = range.rows.readers[pixel.row];
    const PoolReaders columns = range.columns.readers[pixel.column];
    const auto place = static_cast<int32_t>(pixel.row * width.input + pixel.column);
    Vec totals[Run::kCount] = {};
    for (int64_t row = rows.first; row < rows.end; ++row) {
      for (int64_t column = columns.first; column < columns.end; ++column) {
        const int64_t at = ((pixel.image * height.output + row) * width.output + column) * channels;
        if constexpr (Largest) {
          run.each([&](int vector, int64_t channel) HR_INLINED {
            const Ints chosen = load_positions(positions + at + channel, run.lanes) == place;
            totals[vector] += from_bits(bits_of(load(dy + at + channel, run.lanes)) & chosen);
          });
        } else {
          const PoolTaps& down = range.rows.taps[row];
          const PoolTaps& across = range.columns.taps[column];
          if (!is_tap(height, down, pixel.row) || !is_tap(width, across, pixel.column)) continue;
          const float share = 1 / (down.divisor * across.divisor);
          run.each([&](int vector, int64_t channel) HR_INLINED {
            totals[vector] += load(dy + at + channel, run.lanes) * share;
          });
        }
      }
    }
    run.each([&](int vector, int64_t channel) HR_INLINED {
      store(dx + pixel.index * channels + channel, totals[vector], run.lanes);
    });
  };
  for_each_channel_run(range, height.input, width.input, sum_readers);
}

void pool_gradient(const PoolRange& range, const float* dy, const int32_t* positions, float* dx) {
  if (range.pool.kind == PoolKind::max) return pool_gradient_as<true>(range, dy, positions, dx);
  pool_gradient_as<false>(range, dy, nullptr, dx);
}

}  // namespace
}  // namespace hr::cpu
