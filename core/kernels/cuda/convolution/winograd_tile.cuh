// Winograd's transforms of one tile, by one thread, in registers. The matrices are constants, so
// once the loops are unrolled their zeros and ones cost nothing.
#pragma once

#include <cuda_runtime.h>

#include <type_traits>

#include "kernels/cuda/convolution/winograd_plan.hpp"
#include "kernels/winograd_matrices.hpp"

namespace hr::cuda {

template <int Rows, int Columns>
struct Block {
  float at[Rows][Columns];
};

// Calls visit(index, element) for a Block's elements, row by row.
template <class AnyBlock, class Visit>
__device__ __forceinline__ void for_each_element(AnyBlock&& block, Visit visit) {
  constexpr int kColumns = std::extent_v<decltype(block.at), 1>;
  constexpr int kRows = std::extent_v<decltype(block.at), 0>;
#pragma unroll
  for (int i = 0; i < kRows * kColumns; ++i) {
    visit(i, block.at[i / kColumns][i % kColumns]);
  }
}

// Applies a matrix, from `From` values to `Points`. The rows of a pair of points, +p and -p, share
// their sums over the even and over the odd columns.
template <int Points, int From>
__device__ __forceinline__ void apply(const winograd::Matrix<Points, From>& matrix,
                                      const float (&from)[From], float (&to)[Points]) {
  const auto sum = [&](int row, int first, int step) {
    float total = -0.0F;  // Adding to it changes nothing, so the compiler may leave that out.
#pragma unroll
    for (int column = first; column < From; column += step) {
      const auto factor = static_cast<float>(matrix.at[row][column]);
      if (factor != 0) total += factor * from[column];
    }
    return total;
  };
  to[0] = sum(0, 0, 1);
#pragma unroll
  for (int row = 1; row < Points - 1; row += 2) {
    const float even = sum(row, 0, 2);
    const float odd = sum(row, 1, 2);
    to[row] = even + odd;
    to[row + 1] = even - odd;
  }
  to[Points - 1] = sum(Points - 1, 0, 1);
}

// Applies its transpose. Even columns take each pair's sum, and odd ones its difference.
template <int Points, int To>
__device__ __forceinline__ void apply_transposed(const winograd::Matrix<Points, To>& matrix,
                                                 const float (&from)[Points], float (&to)[To]) {
#pragma unroll
  for (int column = 0; column < To; ++column) {
    float total = -0.0F;
    const auto add = [&](int row, float value) {
      const auto factor = static_cast<float>(matrix.at[row][column]);
      if (factor != 0) total += factor * value;
    };
#pragma unroll
    for (int row = 1; row < Points - 1; row += 2) {
      add(row, column % 2 == 0 ? from[row] + from[row + 1] : from[row] - from[row + 1]);
    }
    add(0, from[0]);
    add(Points - 1, from[Points - 1]);
    to[column] = total;
  }
}

// F(Outputs, Taps) along the width, and if Square along the height too.
template <int Outputs, int Taps, bool Square>
class Tile {
 public:
  static constexpr int kOutputs = Outputs;
  static constexpr int kTaps = Taps;
  static constexpr int kPoints = Outputs + Taps - 1;

  static constexpr __host__ __device__ int rows(int columns) { return Square ? columns : 1; }

  using Output = Block<rows(Outputs), Outputs>;
  using Filter = Block<rows(Taps), Taps>;
  using Points = Block<rows(kPoints), kPoints>;  // Also the inputs.

  static __device__ __forceinline__ Points from_input(const Points& input) {
    constexpr auto kMatrix = winograd::input_matrix<kPoints>();
    return each_way<kPoints>(input, [&](const auto& from, auto& to) { apply(kMatrix, from, to); });
  }

  static __device__ __forceinline__ Points from_filter(const Filter& filter) {
    constexpr auto kMatrix = winograd::filter_matrix<kPoints, Taps>();
    return each_way<kPoints>(filter, [&](const auto& from, auto& to) { apply(kMatrix, from, to); });
  }

  static __device__ __forceinline__ Points from_output(const Output& output) {
    constexpr auto kMatrix = winograd::output_matrix<kPoints, Outputs>();
    return each_way<kPoints>(output, [&](const auto& from, auto& to) { apply(kMatrix, from, to); });
  }

  static __device__ __forceinline__ Filter to_filter(const Points& points) {
    constexpr auto kMatrix = winograd::filter_matrix<kPoints, Taps>();
    return each_way<Taps>(points,
                          [&](const auto& from, auto& to) { apply_transposed(kMatrix, from, to); });
  }

  static __device__ __forceinline__ Output to_output(const Points& points) {
    constexpr auto kMatrix = winograd::output_matrix<kPoints, Outputs>();
    return each_way<Outputs>(
        points, [&](const auto& from, auto& to) { apply_transposed(kMatrix, from, to); });
  }

 private:
  template <int To, int Rows, int From, class Transform>
  static __device__ __forceinline__ Block<rows(To), To> each_way(const Block<Rows, From>& block,
                                                                 Transform transform) {
    Block<Rows, To> half;
#pragma unroll
    for (int row = 0; row < Rows; ++row) transform(block.at[row], half.at[row]);
    if constexpr (Square) {
      Block<To, To> result;
#pragma unroll
      for (int column = 0; column < To; ++column) {
        float from[From];
        float to[To];
#pragma unroll
        for (int row = 0; row < From; ++row) from[row] = half.at[row][column];
        transform(from, to);
#pragma unroll
        for (int row = 0; row < To; ++row) result.at[row][column] = to[row];
      }
      return result;
    } else {
      return half;
    }
  }
};

template <int Taps, bool Square, class Visitor>
void visit_outputs(int outputs, Visitor visitor) {
  if (outputs == 2) return visitor(Tile<2, Taps, Square>{});
  if (outputs == 4) return visitor(Tile<4, Taps, Square>{});
  if constexpr (Taps == 3 || !Square) visitor(Tile<6, Taps, Square>{});
}

// Calls `visitor` with the Tile, which is one of those that winograd_obstacle allows.
template <class Visitor>
void visit_tile(const Tiling& tiling, Visitor visitor) {
  if (tiling.taps == 3 && tiling.square) return visit_outputs<3, true>(tiling.outputs, visitor);
  if (tiling.taps == 3) return visit_outputs<3, false>(tiling.outputs, visitor);
  if (tiling.square) return visit_outputs<5, true>(tiling.outputs, visitor);
  visit_outputs<5, false>(tiling.outputs, visitor);
}

}  // namespace hr::cuda
