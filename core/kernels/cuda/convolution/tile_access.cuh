// Reads and writes a tile where it lies in an image. Whatever falls outside, be it declared padding
// or the overhang of a last tile, reads as zero and is not written.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "kernels/cuda/convolution/winograd_tile.cuh"
#include "kernels/cuda/simt/intrinsics.cuh"

namespace hr::cuda {

// The floats that move as one vector, in tiles that start every `step` columns.
constexpr __host__ __device__ int vector_size(int step) { return step % 4 == 0 ? 4 : 2; }

struct Plane {
  int height;
  int width;
  bool vectors;  // Whether every tile's own columns are whole, aligned vectors.
};

// The tiles' own columns start at `first` and then every `step`, in each of `tensors`.
inline Plane plane_of(int64_t height, int64_t width, int64_t first, int step,
                      std::initializer_list<const float*> tensors) {
  const int size = vector_size(step);
  bool vectors = width % size == 0 && first % size == 0;
  for (const float* data : tensors) {
    vectors = vectors && reinterpret_cast<uintptr_t>(data) % (size * sizeof(float)) == 0;
  }
  return {static_cast<int>(height), static_cast<int>(width), vectors};
}

// One lane's tile, in any channel. It has `Own` columns of its own, between two halos that are the
// own columns of its neighbours.
template <int Rows, int Own, int Halo = 0>
class TileAccess {
 public:
  static constexpr int kColumns = Own + 2 * Halo;
  using Values = Block<Rows, kColumns>;

  // (top, left) is the first element. A tile that is not `live` lies wholly outside.
  __device__ TileAccess(const Plane& plane, int top, int left, bool live)
      : start_(int64_t{top} * plane.width + left),
        width_(plane.width),
        vectors_(plane.vectors),
        rows_(live ? inside(top, Rows, plane.height) : 0),
        columns_(inside(left, kColumns, plane.width)) {}

  // Leaves these halos to come from elsewhere.
  __device__ void skip_halos(bool left, bool right) {
    constexpr unsigned kHalo = (1U << Halo) - 1;
    columns_ &= ~((left ? kHalo : 0) | (right ? kHalo << (Halo + Own) : 0));
  }

  __device__ __forceinline__ Values load(const float* plane) const {
    Values values;
    if (vectors_) {
      load_columns<Halo, Own, kVector>(plane, values);
    } else {
      load_columns<Halo, Own, 1>(plane, values);
    }
    if constexpr (Halo > 0) {
      load_columns<0, Halo, 1>(plane, values);
      load_columns<Halo + Own, Halo, 1>(plane, values);
    }
    return values;
  }

  __device__ __forceinline__ void store(float* plane, const Values& values) const {
    static_assert(Halo == 0);
    if (vectors_) return store_columns<kVector>(plane, values);
    store_columns<1>(plane, values);
  }

 private:
  static constexpr int kVector = vector_size(Own);

  // Bit i is set if first + i is in [0, extent).
  static __device__ unsigned inside(int first, int count, int extent) {
    const auto below = [&](int end) {
      return (1U << std::max(0, std::min(end - first, count))) - 1;
    };
    return below(extent) & ~below(0);
  }

  __device__ bool has(int row, int column) const {
    return (rows_ >> row & columns_ >> column & 1) != 0;
  }

  template <int First, int Count, int Size>
  __device__ __forceinline__ void load_columns(const float* plane, Values& values) const {
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const float* line = plane + start_ + int64_t{row} * width_;
#pragma unroll
      for (int column = First; column < First + Count; column += Size) {
        const Vector<Size> vector = load_vector_if<Size>(has(row, column), line + column);
#pragma unroll
        for (int i = 0; i < Size; ++i) values.at[row][column + i] = vector.at[i];
      }
    }
  }

  template <int Size>
  __device__ __forceinline__ void store_columns(float* plane, const Values& values) const {
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      float* line = plane + start_ + int64_t{row} * width_;
#pragma unroll
      for (int column = 0; column < Own; column += Size) {
        Vector<Size> vector;
#pragma unroll
        for (int i = 0; i < Size; ++i) vector.at[i] = values.at[row][column + i];
        if (has(row, column)) store_vector(line + column, vector);
      }
    }
  }

  int64_t start_;
  int width_;
  bool vectors_;
  unsigned rows_;  // A bit for each that is there.
  unsigned columns_;
};

}  // namespace hr::cuda
