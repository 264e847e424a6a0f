// Kernels that only move or make elements.
#include <utility>

#include "base/random.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/floats.cuh"
#include "kernels/strided.hpp"

namespace hr::cuda {
namespace {

// Where the `index`-th point of the loop's first `axes` axes lies.
__device__ StridedOffsets locate_outer(const StridedLoop& loop, int axes, int64_t index) {
  StridedOffsets offsets{0, 0};
  for (int axis = axes - 1; axis >= 0; --axis) {
    const int64_t rest = axis == 0 ? 0 : index / loop.extent[axis];
    const int64_t position = index - rest * loop.extent[axis];
    offsets.a += position * loop.a_stride[axis];
    offsets.b += position * loop.b_stride[axis];
    index = rest;
  }
  return offsets;
}

constexpr int kTile = 32;
constexpr int kTileRows = kBlockSize / kTile;

// The source is contiguous along the loop's next-to-last axis, and the target along its last. A
// tile goes through shared memory, so that both the reads and the writes are contiguous.
template <class T>
__global__ void __launch_bounds__(kBlockSize)
    transpose_kernel(const __grid_constant__ StridedLoop loop, int64_t tiles, const T* from,
                     T* to) {
  auto& tile = shared<T[kTile][kTile + 1]>();  // The extra column spreads a column over all banks.
  const int last = loop.rank - 1;
  const int64_t rows = loop.extent[last - 1];
  const int64_t columns = loop.extent[last];
  const int64_t tiles_across = runs_of(kTile, columns);
  const int64_t tiles_per_matrix = runs_of(kTile, rows) * tiles_across;
  const unsigned x = threadIdx.x;
  for (int64_t task = blockIdx.x; task < tiles; task += gridDim.x) {
    const StridedOffsets matrix = locate_outer(loop, last - 1, task / tiles_per_matrix);
    const int64_t row = task % tiles_per_matrix / tiles_across * kTile;
    const int64_t column = task % tiles_across * kTile;
#pragma unroll
    for (int pass = 0; pass < kTile / kTileRows; ++pass) {
      const unsigned y = threadIdx.y + pass * kTileRows;
      if (row + x < rows && column + y < columns) {
        tile[y][x] = from[matrix.a + row + x + (column + y) * loop.a_stride[last]];
      }
    }
    __syncthreads();
#pragma unroll
    for (int pass = 0; pass < kTile / kTileRows; ++pass) {
      const unsigned y = threadIdx.y + pass * kTileRows;
      if (row + y < rows && column + x < columns) {
        to[matrix.b + (row + y) * loop.b_stride[last - 1] + column + x] = tile[x][y];
      }
    }
    __syncthreads();
  }
}

// If the copy is a transposition that fills its tiles well enough, puts the axes in the order that
// transpose_kernel needs.
bool arrange_for_tiles(StridedLoop& loop) {
  const int last = loop.rank - 1;
  if (loop.b_stride[last] != 1 || loop.a_stride[last] == 1 || loop.extent[last] < kTile / 2) {
    return false;
  }
  for (int axis = 0; axis < last; ++axis) {
    if (loop.a_stride[axis] != 1 || loop.extent[axis] < kTile / 2) continue;
    for (int64_t* field : {loop.extent, loop.a_stride, loop.b_stride}) {
      std::swap(field[axis], field[last - 1]);
    }
    return true;
  }
  return false;
}

template <class From, class To>
struct CopyPack {
  StridedLoop loop;
  int64_t packs_per_row;
  From from;
  To to;

  __device__ void operator()(int64_t pack) const {
    const int last = loop.rank - 1;
    const int64_t row = last == 0 ? 0 : pack / packs_per_row;
    const int64_t column = (pack - row * packs_per_row) * kPackSize;
    const int size = pack_size(loop.extent[last] - column);
    const StridedOffsets start = locate_outer(loop, last, row);
    store(to, {start.b + column * loop.b_stride[last], loop.b_stride[last], size},
          load(from, {start.a + column * loop.a_stride[last], loop.a_stride[last], size}));
  }
};

// Packs lie along the last axis, so the divisions that locate one serve four elements.
template <class From, class To>
void copy_in_packs(Queue queue, const StridedLoop& loop, From from, To to) {
  const int last = loop.rank - 1;
  const int64_t packs_per_row = runs_of(kPackSize, loop.extent[last]);
  for_each(queue, loop.count / loop.extent[last] * packs_per_row,
           CopyPack<From, To>{loop, packs_per_row, from, to});
}

template <class T>
void copy_as(Queue queue, StridedLoop loop, const T* from, T* to) {
  if (arrange_for_tiles(loop)) {
    const int64_t rows = loop.extent[loop.rank - 2];
    const int64_t columns = loop.extent[loop.rank - 1];
    const int64_t tiles =
        loop.count / (rows * columns) * runs_of(kTile, rows) * runs_of(kTile, columns);
    return launch(queue, {blocks_for(queue, tiles), dim3(kTile, kTileRows)}, transpose_kernel<T>,
                  loop, tiles, from, to);
  }
  copy_in_packs(queue, loop, from, to);
}

void copy(const Gpu& gpu, const StridedLoop& loop, Input from, Output to) {
  if (loop.count == 0) return;
  if (from.dtype != to.dtype) return copy_in_packs(gpu.queue, loop, from, to);
  if (from.dtype == DType::bfloat16) {
    return copy_as(gpu.queue, loop, reinterpret_cast<const uint16_t*>(from.address),
                   reinterpret_cast<uint16_t*>(to.address));
  }
  visit_bits(from, to,
             [&](const auto* source, auto* target) { copy_as(gpu.queue, loop, source, target); });
}

void iota(const Gpu& gpu, int64_t* y, int64_t count, int64_t first) {
  for_each(gpu.queue, count, [=] __device__(int64_t index) { y[index] = first + index; });
}

void store_word(const Gpu& gpu, void* to, uint64_t bits) {
  auto* const word = static_cast<uint64_t*>(to);
  for_each(gpu.queue, 1, [=] __device__(int64_t /*index*/) { *word = bits; });
}

void dropout(const Gpu& gpu, Input x, Output y, int64_t count, float rate, const uint64_t* key,
             uint64_t stream) {
  const float scale = 1 / (1 - rate);
  for_each_pack(gpu.queue, count, [=] __device__(Slice slice) {
    const Pack<float> values = load(x, slice);
    const uint64_t own_key = derive_key(*key, stream);
    const auto keep = [&](int lane) {
      return random_unit(own_key, slice.first + lane) < rate ? 0.0F : values.lanes[lane] * scale;
    };
    store(y, slice, generate(keep));
  });
}

const auto kStridedKernels = Registrar(BackendKind::cuda)
                                 .add_for_all_dtypes<copy>(kernel::copy)
                                 .add<iota>(kernel::iota)
                                 .add<store_word>(kernel::store_word)
                                 .add<dropout>(kernel::dropout);

}  // namespace
}  // namespace hr::cuda
