// Winograd's transforms, a vector of channels at a time. The matrices are constants, so once the
// loops are unrolled, their zeros and ones cost nothing.
#pragma once

#include "kernels/cpu/simd/finish.hpp"
#include "kernels/cpu/simd/microkernel.hpp"
#include "kernels/cpu/simd/transpose.hpp"
#include "kernels/winograd_matrices.hpp"

namespace hr::cpu {
namespace {

// Sums start from -0, which the compiler may drop. It must keep +0, which would turn -0 into +0.
HR_INLINE Vec empty_sum() { return splat(-0.0F); }

HR_INLINE void add_term(Vec& sum, double factor, Vec value) {
  if (factor != 0) sum += static_cast<float>(factor) * value;
}

// Multiplies by a matrix that has a row for each of N points.
template <int N, int Length, const winograd::Matrix<N, Length>& Matrix>
struct ToPoints {
  static constexpr int kIn = Length;
  static constexpr int kOut = N;

  HR_INLINE static Vec terms(int row, int first, int step, const Vec (&in)[kIn]) {
    Vec sum = empty_sum();
    HR_UNROLL
    for (int j = Length - 1; j >= first; --j) {
      if ((j - first) % step == 0) add_term(sum, Matrix.at[row][j], in[j]);
    }
    return sum;
  }

  HR_INLINE static void apply(const Vec (&in)[kIn], Vec (&out)[kOut]) {
    out[0] = terms(0, 0, 1, in);
    HR_UNROLL
    for (int pair = 1; pair < N - 1; pair += 2) {
      const Vec even = terms(pair, 0, 2, in);
      const Vec odd = terms(pair, 1, 2, in);
      out[pair] = even + odd;
      out[pair + 1] = even - odd;
    }
    out[N - 1] = terms(N - 1, 0, 1, in);
  }
};

// Multiplies by the transpose of such a matrix.
template <int N, int Length, const winograd::Matrix<N, Length>& Matrix>
struct FromPoints {
  static constexpr int kIn = N;
  static constexpr int kOut = Length;

  HR_INLINE static void apply(const Vec (&in)[kIn], Vec (&out)[kOut]) {
    HR_UNROLL
    for (int j = 0; j < Length; ++j) {
      Vec sum = empty_sum();
      HR_UNROLL
      for (int pair = 1; pair < N - 1; pair += 2) {
        add_term(sum, Matrix.at[pair][j],
                 j % 2 == 0 ? in[pair] + in[pair + 1] : in[pair] - in[pair + 1]);
      }
      add_term(sum, Matrix.at[0][j], in[0]);
      add_term(sum, Matrix.at[N - 1][j], in[N - 1]);
      out[j] = sum;
    }
  }
};

// Down a tile that is one row high.
struct Unchanged {
  static constexpr int kIn = 1;
  static constexpr int kOut = 1;

  HR_INLINE static void apply(const Vec (&in)[1], Vec (&out)[1]) { out[0] = in[0]; }
};

// Transforms a tile's columns, and then its rows.
template <class Down, class Across, class Get, class Put>
HR_INLINE void transform_tile(Get get, Put put) {
  Vec halfway[Down::kOut][Across::kIn];
  const auto transform_column = [&](int j) {
    Vec column[Down::kIn];
    Vec out[Down::kOut];
    HR_UNROLL
    for (int i = 0; i < Down::kIn; ++i) column[i] = get(i, j);
    Down::apply(column, out);
    HR_UNROLL
    for (int i = 0; i < Down::kOut; ++i) halfway[i][j] = out[i];
  };
  if constexpr (Down::kIn == 1) {  // NOLINT(bugprone-branch-clone): one row stays in registers.
    HR_UNROLL
    for (int j = 0; j < Across::kIn; ++j) transform_column(j);
  } else {
#pragma GCC unroll 1
    for (int j = 0; j < Across::kIn; ++j) transform_column(j);
  }
#pragma GCC unroll 1
  for (int i = 0; i < Down::kOut; ++i) {
    Vec out[Across::kOut];
    Across::apply(halfway[i], out);
    HR_UNROLL
    for (int j = 0; j < Across::kOut; ++j) put(i, j, out[j]);
  }
}

// Starts to fetch a line of each pixel that the tile below will add. A tile's own loads are too
// scattered for the processor to foresee, and otherwise take most of a transform's time.
template <int Height, int Width, int Spacing>
HR_INLINE void prefetch_tile_below(const Pixels& image, int64_t corner, int64_t channel) {
  constexpr int kShared = Width - Spacing;
  if (Height == 1 || channel % kLineFloats != 0) return;
  int64_t first = corner + Height * image.row_stride + kShared / 2 * image.pixel_stride + channel;
#pragma GCC unroll 1
  for (int i = kShared; i < Height; ++i, first += image.row_stride) {
    HR_UNROLL
    for (int j = 0; j < Spacing; ++j) {
      __builtin_prefetch(image.data + first + j * image.pixel_stride, 0, 2);
    }
  }
}

// Calls body(item, channel, lanes, corner, has) for each vector of each tile. `corner` is the
// offset of the tile's first pixel, and has(i, j) tells whether a pixel is in the image. Whole
// vectors of inner tiles get a copy of the body that checks nothing.
template <int Height, int Width, int Spacing, class Body>
HR_INLINE void for_each_tile_vector(const TileRun& run, Body body) {
  const Pixels image = run.image;
  const int64_t top = run.top;
  const bool whole_rows = top >= 0 && top + Height <= image.height;
  for (int64_t tile = 0, left = run.left; tile < run.tiles; ++tile, left += Spacing) {
    const int64_t item = tile + 1 < run.tiles ? tile : run.last_item;
    const int64_t corner = top * image.row_stride + left * image.pixel_stride;
    int64_t channel = 0;
    if (whole_rows && left >= 0 && left + Width <= image.width) {
      for (; channel + kLanes <= image.channels; channel += kLanes) {
        prefetch_tile_below<Height, Width, Spacing>(image, corner, channel);
        body(item, channel, kLanes, corner, [](int, int) { return true; });
      }
    }
    for (; channel < image.channels; channel += kLanes) {
      prefetch_tile_below<Height, Width, Spacing>(image, corner, channel);
      body(item, channel, smaller(kLanes, image.channels - channel), corner, [=](int i, int j) {
        return is_below(top + i, image.height) && is_below(left + j, image.width);
      });
    }
  }
}

template <class Down, class Across, int Spacing>
[[gnu::flatten]] void tiles_to_points(const TileRun& run) {
  const Pixels image = run.image;
  const Points points = run.points;
  for_each_tile_vector<Down::kIn, Across::kIn, Spacing>(
      run, [=](int64_t item, int64_t channel, int64_t lanes, int64_t corner, auto has) {
        float* const to = points.data + item * points.item_stride + channel;
        transform_tile<Down, Across>(
            [=](int i, int j) {
              const int64_t at = corner + channel + i * image.row_stride + j * image.pixel_stride;
              return has(i, j) ? load(image.data + at, lanes) : Vec{};
            },
            [=](int64_t i, int j, Vec value) {
              store(to + (i * Across::kOut + j) * points.point_stride, value);
            });
      });
}

template <class Across>
HR_INLINE auto point_reader(const Points& points, int64_t item, int64_t channel) {
  return [from = points.data + item * points.item_stride + channel, stride = points.point_stride](
             int64_t i, int j) { return load(from + (i * Across::kIn + j) * stride); };
}

template <class Down, class Across>
[[gnu::flatten]] void points_to_tiles(const TileRun& run, const Finish& finish) {
  const Pixels image = run.image;
  const Points points = run.points;
  for_each_tile_vector<Down::kOut, Across::kOut, Across::kOut>(
      run, [&](int64_t item, int64_t channel, int64_t lanes, int64_t corner, auto has) {
        const Finisher finisher(finish, image.data, channel, lanes);
        transform_tile<Down, Across>(
            point_reader<Across>(points, item, channel), [&](int i, int j, Vec sum) {
              if (has(i, j))
                finisher.put(corner + i * image.row_stride + j * image.pixel_stride, sum);
            });
      });
  activate(finish.activation, image);
}

// Makes a vector of `lanes` filters for each of their taps.
template <int Count>
[[gnu::noinline, gnu::flatten]] void load_taps(Source<float> filters, int64_t lanes, bool turned,
                                               Vec* taps) {
  Vec* const first_tap = turned ? taps + Count - 1 : taps;
  const int64_t step = turned ? -1 : 1;
  HR_UNROLL
  for (int64_t first = 0; first < Count; first += kLanes) {
    const auto put = [=](int64_t tap, Vec value) { first_tap[(first + tap) * step] = value; };
    const int64_t columns = smaller(kLanes, Count - first);
    if (lanes == kLanes) {  // Then nothing is left to check.
      for_each_column(filters.from(0, first), kLanes, columns, put);
    } else {
      for_each_column(filters.from(0, first), lanes, columns, put);
    }
  }
}

template <class Down, class Across>
[[gnu::flatten]] void filters_to_points(const FilterBlock& block) {
  constexpr int64_t kSide = Across::kIn;
  const Points points = block.points;
  for (int64_t target = 0; target < block.targets; target += kLanes) {
    for (int64_t source = 0; source < block.sources; ++source) {
      Vec taps[Down::kIn * kSide];
      const Source<float> filters{block.weights, block.target_stride};
      load_taps<Down::kIn * kSide>(filters.from(target, source * block.source_stride),
                                   smaller(kLanes, block.targets - target), block.turned, taps);
      float* const to = points.data + source * points.item_stride + target;
      transform_tile<Down, Across>([&](int i, int j) { return taps[i * kSide + j]; },
                                   [=](int64_t i, int j, Vec value) {
                                     store(to + (i * Across::kOut + j) * points.point_stride,
                                           value);
                                   });
    }
  }
}

template <class Down, class Across>
[[gnu::flatten]] void points_to_filters(const Points& points, int64_t items, int64_t channels,
                                        float* taps) {
  constexpr int64_t kSide = Across::kOut;
  const int64_t count = Down::kOut * kSide;
  for (int64_t item = 0; item < items; ++item, taps += count * kTileColumns) {
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      transform_tile<Down, Across>(point_reader<Across>(points, item, channel),
                                   [=](int i, int j, Vec value) {
                                     store(taps + (i * kSide + j) * kTileColumns + channel, value);
                                   });
    }
  }
}

template <int N>
constexpr auto kInputMatrix = winograd::input_matrix<N>();
template <int N, int Taps>
constexpr auto kFilterMatrix = winograd::filter_matrix<N, Taps>();
template <int N, int Outputs>
constexpr auto kOutputMatrix = winograd::output_matrix<N, Outputs>();

// Those of F(M, R) along one axis.
template <int M, int R>
struct Transforms {
  static constexpr int kPoints = M + R - 1;
  using Filter = ToPoints<kPoints, R, kFilterMatrix<kPoints, R>>;
  using Input = ToPoints<kPoints, kPoints, kInputMatrix<kPoints>>;
  using Output = FromPoints<kPoints, M, kOutputMatrix<kPoints, M>>;
  using OutputGradient = ToPoints<kPoints, M, kOutputMatrix<kPoints, M>>;
  using FilterGradient = FromPoints<kPoints, R, kFilterMatrix<kPoints, R>>;
};

template <int R>
struct Transforms<1, R> {
  using Filter = Unchanged;
  using Input = Unchanged;
  using Output = Unchanged;
  using OutputGradient = Unchanged;
  using FilterGradient = Unchanged;
};

template <int Height, int Width, int Taps, class Down = Transforms<Height, Taps>,
          class Across = Transforms<Width, Taps>>
constexpr WinogradRoutines kWinograd = {
    .height = Height,
    .width = Width,
    .taps = Taps,
    .filters = filters_to_points<typename Down::Filter, typename Across::Filter>,
    .input = tiles_to_points<typename Down::Input, typename Across::Input, Width>,
    .output = points_to_tiles<typename Down::Output, typename Across::Output>,
    .output_gradient =
        tiles_to_points<typename Down::OutputGradient, typename Across::OutputGradient, Width>,
    .filter_gradient =
        points_to_filters<typename Down::FilterGradient, typename Across::FilterGradient>,
};

}  // namespace
}  // namespace hr::cpu
