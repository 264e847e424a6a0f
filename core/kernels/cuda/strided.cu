// Kernels that follow a Walk.
#include <utility>

#include "kernels/cuda/cuda_kernels.hpp"
#include "kernels/cuda/pack.cuh"
#include "kernels/formulas.hpp"

namespace hr::cuda {
namespace {

// Where the `index`-th point of the walk's first `axes` axes lies.
__device__ WalkOffsets locate_outer(const Walk& walk, int axes, int64_t index) {
  WalkOffsets offsets{0, 0};
  for (int axis = axes - 1; axis >= 0; --axis) {
    const int64_t rest = axis == 0 ? 0 : index / walk.extent[axis];
    const int64_t position = index - rest * walk.extent[axis];
    offsets.a += position * walk.a_stride[axis];
    offsets.b += position * walk.b_stride[axis];
    index = rest;
  }
  return offsets;
}

// Packs lie along the last axis, so the divisions that locate one serve four elements.
template <class Body>
struct WalkLoop {
  Walk walk;
  int64_t packs_per_row;
  Body body;

  __device__ void operator()(int64_t pack) const {
    const int last = walk.rank - 1;
    const int64_t row = last == 0 ? 0 : pack / packs_per_row;
    const int64_t column = (pack - row * packs_per_row) * kPackSize;
    const int size = pack_size(walk.extent[last] - column);
    const WalkOffsets start = locate_outer(walk, last, row);
    body(Slice{start.a + column * walk.a_stride[last], walk.a_stride[last], size},
         Slice{start.b + column * walk.b_stride[last], walk.b_stride[last], size},
         Slice{row * walk.extent[last] + column, 1, size});
  }
};

// Queues body(slice of a, slice of b, slice of a contiguous result) for each pack.
template <class Body>
void for_each_pack(Queue queue, const Walk& walk, const Body& body) {
  if (walk.count == 0) return;
  const int64_t columns = walk.extent[walk.rank - 1];
  const int64_t packs_per_row = runs_of(kPackSize, columns);
  for_each(queue, walk.count / columns * packs_per_row, WalkLoop<Body>{walk, packs_per_row, body});
}

template <class T>
void combine(Queue queue, Binary function, const Walk& walk, const void* a, const void* b,
             void* out) {
  for_each_pack(queue, walk, [=] __device__(Slice left, Slice right, Slice result) {
    const Binary kind = function;  // nvcc cannot capture from inside `if constexpr`.
    const auto apply = [&](T x, T y) {
      if constexpr (std::is_integral_v<T>) {
        return integer_binary_value(kind, x, y);
      } else {
        return binary_value<Math>(kind, x, y);
      }
    };
    store(static_cast<T*>(out), result,
          map(apply, load(static_cast<const T*>(a), left), load(static_cast<const T*>(b), right)));
  });
}

constexpr int kTile = 32;
constexpr int kTileRows = kBlockSize / kTile;

// The source is contiguous along the walk's next-to-last axis, and the target along its last. A
// tile goes through shared memory, so that both the reads and the writes are contiguous.
template <class T>
__global__ void __launch_bounds__(kBlockSize)
    transpose_kernel(const __grid_constant__ Walk walk, int64_t tiles, const T* from, T* to) {
  auto& tile = shared<T[kTile][kTile + 1]>();  // The extra column spreads a column over all banks.
  const int last = walk.rank - 1;
  const int64_t rows = walk.extent[last - 1];
  const int64_t columns = walk.extent[last];
  const int64_t tiles_across = runs_of(kTile, columns);
  const int64_t tiles_per_matrix = runs_of(kTile, rows) * tiles_across;
  const unsigned x = threadIdx.x;
  for (int64_t task = blockIdx.x; task < tiles; task += gridDim.x) {
    const WalkOffsets matrix = locate_outer(walk, last - 1, task / tiles_per_matrix);
    const int64_t row = task % tiles_per_matrix / tiles_across * kTile;
    const int64_t column = task % tiles_across * kTile;
#pragma unroll
    for (int pass = 0; pass < kTile / kTileRows; ++pass) {
      const unsigned y = threadIdx.y + pass * kTileRows;
      if (row + x < rows && column + y < columns) {
        tile[y][x] = from[matrix.a + row + x + (column + y) * walk.a_stride[last]];
      }
    }
    __syncthreads();
#pragma unroll
    for (int pass = 0; pass < kTile / kTileRows; ++pass) {
      const unsigned y = threadIdx.y + pass * kTileRows;
      if (row + y < rows && column + x < columns) {
        to[matrix.b + (row + y) * walk.b_stride[last - 1] + column + x] = tile[x][y];
      }
    }
    __syncthreads();
  }
}

// If the copy is a transposition that fills its tiles well enough, puts the axes in the order that
// transpose_kernel needs.
bool arrange_for_tiles(Walk& walk) {
  const int last = walk.rank - 1;
  if (walk.b_stride[last] != 1 || walk.a_stride[last] == 1 || walk.extent[last] < kTile / 2) {
    return false;
  }
  for (int axis = 0; axis < last; ++axis) {
    if (walk.a_stride[axis] != 1 || walk.extent[axis] < kTile / 2) continue;
    for (int64_t* field : {walk.extent, walk.a_stride, walk.b_stride}) {
      std::swap(field[axis], field[last - 1]);
    }
    return true;
  }
  return false;
}

template <class T>
void copy_as(Queue queue, Walk walk, const void* source, void* target) {
  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);
  if (walk.count > 0 && arrange_for_tiles(walk)) {
    const int64_t rows = walk.extent[walk.rank - 2];
    const int64_t columns = walk.extent[walk.rank - 1];
    const int64_t tiles =
        walk.count / (rows * columns) * runs_of(kTile, rows) * runs_of(kTile, columns);
    return launch(queue, {blocks_for(queue, tiles), dim3(kTile, kTileRows)}, transpose_kernel<T>,
                  walk, tiles, from, to);
  }
  for_each_pack(queue, walk, [=] __device__(Slice read, Slice written, Slice /*result*/) {
    store(to, written, load(from, read));
  });
}

}  // namespace

void CudaKernels::binary(Binary function, DType dtype, const Walk& walk, const void* a,
                         const void* b, void* out) {
  switch (dtype) {
    case DType::int64: return combine<int64_t>(queue_, function, walk, a, b, out);
    case DType::int32: return combine<int32_t>(queue_, function, walk, a, b, out);
    default: return combine<float>(queue_, function, walk, a, b, out);
  }
}

void CudaKernels::copy(DType dtype, const Walk& walk, const void* from, void* to) {
  switch (size_of(dtype)) {
    case 1: return copy_as<uint8_t>(queue_, walk, from, to);
    case 4: return copy_as<uint32_t>(queue_, walk, from, to);
    default: return copy_as<uint64_t>(queue_, walk, from, to);
  }
}

void apply_epilogue(Queue queue, const Gemm& product, bool read_c) {
  const Walk walk{.rank = 3,
                  .count = product.batches * product.m * product.n,
                  .extent = {product.batches, product.m, product.n},
                  .a_stride = {product.c_batch_stride, product.c_row_stride, 1},
                  .b_stride = {0, 0, 1}};
  float* const c = product.c;
  const float* const bias = product.bias;
  const Activation function = product.activation;
  for_each_pack(queue, walk, [=] __device__(Slice of_c, Slice of_bias, Slice /*result*/) {
    const auto apply = [&](float sum, float shift) {
      return unary_value<Math>(function.kind, function.alpha, sum + shift);
    };
    store(c, of_c,
          map(apply, read_c ? load(c, of_c) : Pack<float>{},
              bias != nullptr ? load(bias, of_bias) : Pack<float>{}));
  });
}

}  // namespace hr::cuda
