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

// Transforms the columns of a square, unless it is one `flat` row, and then the rows.
template <class Transform, class Get, class Put>
HR_INLINE void transform_square(bool flat, Get get, Put put) {
  constexpr int kIn = Transform::kIn;
  constexpr int kOut = Transform::kOut;
  Vec halfway[kOut][kIn];
  Vec out[kOut];
  if (flat) {
    HR_UNROLL
    for (int j = 0; j < kIn; ++j) halfway[0][j] = get(0, j);
  } else {
#pragma GCC unroll 1
    for (int j = 0; j < kIn; ++j) {
      Vec column[kIn];
      HR_UNROLL
      for (int i = 0; i < kIn; ++i) column[i] = get(i, j);
      Transform::apply(column, out);
      HR_UNROLL
      for (int i = 0; i < kOut; ++i) halfway[i][j] = out[i];
    }
  }
  const int rows = flat ? 1 : kOut;
#pragma GCC unroll 1
  for (int i = 0; i < rows; ++i) {
    Transform::apply(halfway[i], out);
    HR_UNROLL
    for (int j = 0; j < kOut; ++j) put(i, j, out[j]);
  }
}

// Calls body(tile, channel, lanes, corner, has) for each vector of each tile. `corner` is the
// offset of the tile's first pixel, and has(i, j) tells whether a pixel is in the image. Whole
// vectors of inner tiles get a copy of the body that checks nothing.
template <int Side, int Spacing, class Body>
HR_INLINE void for_each_tile_vector(const TileRun& run, Body body) {
  const Pixels image = run.image;
  const int64_t top = run.top;
  const bool whole_rows = top >= 0 && top + (run.points.flat ? 1 : Side) <= image.height;
  for (int64_t tile = 0, left = run.left; tile < run.tiles; ++tile, left += Spacing) {
    const int64_t corner = top * image.row_stride + left * image.pixel_stride;
    int64_t channel = 0;
    if (whole_rows && left >= 0 && left + Side <= image.width) {
      for (; channel + kLanes <= image.channels; channel += kLanes) {
        body(tile, channel, kLanes, corner, [](int, int) { return true; });
      }
    }
    for (; channel < image.channels; channel += kLanes) {
      body(tile, channel, smaller(kLanes, image.channels - channel), corner, [=](int i, int j) {
        return is_below(top + i, image.height) && is_below(left + j, image.width);
      });
    }
  }
}

template <class Transform, int Spacing>
[[gnu::flatten]] void tiles_to_points(const TileRun& run) {
  const Pixels image = run.image;
  const Points points = run.points;
  for_each_tile_vector<Transform::kIn, Spacing>(
      run, [=](int64_t tile, int64_t channel, int64_t lanes, int64_t corner, auto has) {
        float* const to = points.data + tile * points.item_stride + channel;
        transform_square<Transform>(
            points.flat,
            [=](int i, int j) {
              const int64_t at = corner + channel + i * image.row_stride + j * image.pixel_stride;
              return has(i, j) ? load(image.data + at, lanes) : Vec{};
            },
            [=](int64_t i, int j, Vec value) {
              store(to + (i * Transform::kOut + j) * points.point_stride, value);
            });
      });
}

template <class Transform>
HR_INLINE auto point_reader(const Points& points, int64_t item, int64_t channel) {
  return [from = points.data + item * points.item_stride + channel, stride = points.point_stride](
             int64_t i, int j) { return load(from + (i * Transform::kIn + j) * stride); };
}

template <class Transform>
[[gnu::flatten]] void points_to_tiles(const TileRun& run, const Finish& finish) {
  const Pixels image = run.image;
  const Points points = run.points;
  for_each_tile_vector<Transform::kOut, Transform::kOut>(
      run, [&](int64_t tile, int64_t channel, int64_t lanes, int64_t corner, auto has) {
        const Finisher finisher(finish, image.data, channel, lanes);
        transform_square<Transform>(
            points.flat, point_reader<Transform>(points, tile, channel),
            [&](int i, int j, Vec sum) {
              if (has(i, j))
                finisher.put(corner + i * image.row_stride + j * image.pixel_stride, sum);
            });
      });
  activate(finish.activation, image);
}

// Makes a vector of `lanes` filters for each tap.
[[gnu::noinline]] void load_taps(Source<float> filters, int64_t lanes, int64_t count, bool turned,
                                 Vec* taps) {
  for (int64_t first = 0; first < count; first += kLanes) {
    for_each_column(filters.from(0, first), lanes, smaller(kLanes, count - first),
                    [=](int64_t tap, Vec value) {
                      taps[turned ? count - 1 - first - tap : first + tap] = value;
                    });
  }
}

template <class Transform>
[[gnu::flatten]] void filters_to_points(const FilterBlock& block) {
  constexpr int64_t kSide = Transform::kIn;
  const Points points = block.points;
  for (int64_t source = 0; source < block.sources; ++source) {
    for (int64_t target = 0; target < block.targets; target += kLanes) {
      Vec taps[kSide * kSide];
      const Source<float> filters{block.weights, block.target_stride};
      load_taps(filters.from(target, source * block.source_stride),
                smaller(kLanes, block.targets - target), points.flat ? kSide : kSide * kSide,
                block.turned, taps);
      float* const to = points.data + source * points.item_stride + target;
      transform_square<Transform>(
          points.flat, [&](int i, int j) { return taps[i * kSide + j]; },
          [=](int64_t i, int j, Vec value) {
            store(to + (i * Transform::kOut + j) * points.point_stride, value);
          });
    }
  }
}

template <class Transform>
[[gnu::flatten]] void points_to_filters(const Points& points, int64_t items, int64_t channels,
                                        float* taps) {
  constexpr int64_t kSide = Transform::kOut;
  const int64_t count = points.flat ? kSide : kSide * kSide;
  for (int64_t item = 0; item < items; ++item, taps += count * kTileColumns) {
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      transform_square<Transform>(points.flat, point_reader<Transform>(points, item, channel),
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

template <int M, int R, int N = M + R - 1>
constexpr WinogradRoutines kWinograd = {
    .filters = filters_to_points<ToPoints<N, R, kFilterMatrix<N, R>>>,
    .input = tiles_to_points<ToPoints<N, N, kInputMatrix<N>>, M>,
    .output = points_to_tiles<FromPoints<N, M, kOutputMatrix<N, M>>>,
    .output_gradient = tiles_to_points<ToPoints<N, M, kOutputMatrix<N, M>>, M>,
    .filter_gradient = points_to_filters<FromPoints<N, R, kFilterMatrix<N, R>>>,
};

}  // namespace
}  // namespace hr::cpu
