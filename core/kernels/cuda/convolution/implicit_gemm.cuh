// Matrix products whose operands are read, and whose results are stored, by a Problem's own code.
//
// A block makes one tile of the result. It moves both operands through shared memory in slabs of
// kSlabDepth, and loads the next slab into registers while it multiplies this one.
//
// Everywhere, rows and columns come in fragments: a few of them that lie 32 apart. A fragment is
// one vector in shared memory, and yet neighbouring threads load and store neighbouring elements,
// so no operand needs to be aligned. A thread sums two fragments of rows by two of columns.
//
// A Problem has
//   kDepthIsContiguous   whether neighbours in memory are steps of the depth, or rows and columns
//   shape                a GemmShape
//   depth_of(product)    the Range of steps that the product sums over
//   Reader<R, C>         made from (problem, product, first row, first column), with
//                        read(step, wanted, left[R], right[C]), which gives zeros unless wanted
//   store(product, first row, first column, sums[R][C])
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cuda/simt/launch.cuh"

namespace hr::cuda {

inline constexpr int kSlabDepth = kBlockSize / kWarpSize;

struct GemmShape {
  int rows;
  int columns;
  int products;  // Independent ones, of this shape.
};

struct Range {
  int begin;
  int end;
};

// The lengths of a block's fragments. Its tile is 32 times as large each way.
struct GemmTile {
  int rows;
  int columns;

  int64_t count(const GemmShape& shape) const {
    return runs_of(int64_t{rows} * kWarpSize, shape.rows) *
           runs_of(int64_t{columns} * kWarpSize, shape.columns) * shape.products;
  }
};

inline constexpr GemmTile kGemmTiles[] = {{4, 4}, {2, 4}, {1, 4}, {2, 2}, {2, 1}};

// The place in kGemmTiles of the one that leaves the busiest multiprocessor the fewest
// instructions.
inline int choose_gemm_tile(const GemmShape& shape, int multiprocessors) {
  const auto instructions = [&](GemmTile tile) {
    constexpr int kPerElementLoaded = 8;
    constexpr int kPerSlab = 60;  // Reads of shared memory, the barrier and the loop.
    const int per_slab = 4 * tile.rows * tile.columns * kSlabDepth +
                         kPerElementLoaded * (tile.rows + tile.columns) + kPerSlab;
    return runs_of(multiprocessors, tile.count(shape)) * per_slab;
  };
  return static_cast<int>(std::ranges::min_element(kGemmTiles, {}, instructions) - kGemmTiles);
}

template <int Rows, int Columns>
struct Slab {
  // The spare fragments shift each step by four banks, for writers that go along the depth.
  Vector<Rows> left[kSlabDepth][kWarpSize + 4 / Rows];
  Vector<Columns> right[kSlabDepth][kWarpSize + 4 / Columns];
};

template <int Rows, int Columns>
__device__ __forceinline__ void add_outer_product(const float (&left)[Rows],
                                                  const float (&right)[Columns],
                                                  float (&sums)[Rows][Columns]) {
#pragma unroll
  for (int row = 0; row < Rows; ++row) {
#pragma unroll
    for (int column = 0; column < Columns; ++column) {
      sums[row][column] += left[row] * right[column];
    }
  }
}

template <int Rows, int Columns, class Problem>
__global__ void __launch_bounds__(kBlockSize, 2)
    implicit_gemm_kernel(const __grid_constant__ Problem problem) {
  constexpr int kHalf = kWarpSize / 2;
  const int thread = static_cast<int>(threadIdx.x);
  const int block = static_cast<int>(blockIdx.x);
  const int row_tiles = static_cast<int>(runs_of(Rows * kWarpSize, problem.shape.rows));
  const int column_tiles = static_cast<int>(runs_of(Columns * kWarpSize, problem.shape.columns));
  const int first_row = block % row_tiles * Rows * kWarpSize;
  const int first_column = block / row_tiles % column_tiles * Columns * kWarpSize;
  const int product = block / row_tiles / column_tiles;
  const Range depth = problem.depth_of(product);

  // Of each slab, a thread loads one fragment of either operand.
  const int own_step = Problem::kDepthIsContiguous ? thread % kSlabDepth : thread / kWarpSize;
  const int own_fragment = Problem::kDepthIsContiguous ? thread / kSlabDepth : thread % kWarpSize;
  const typename Problem::template Reader<Rows, Columns> reader(
      problem, product, first_row + own_fragment, first_column + own_fragment);
  Vector<Rows> left;
  Vector<Columns> right;
  const auto load_slab = [&](int first) {
    reader.read(first + own_step, first + own_step < depth.end, left.at, right.at);
  };

  const int row = thread / kHalf;
  const int column = thread % kHalf;
  float sums[2][2][Rows][Columns] = {};
  auto& slabs = shared<Slab<Rows, Columns>[2]>();
  load_slab(depth.begin);
  for (int first = depth.begin, turn = 0; first < depth.end; first += kSlabDepth, turn ^= 1) {
    // Its last readers have passed the barrier of the turn between.
    Slab<Rows, Columns>& slab = slabs[turn];
    slab.left[own_step][own_fragment] = left;
    slab.right[own_step][own_fragment] = right;
    __syncthreads();
    load_slab(first + kSlabDepth);
#pragma unroll
    for (int step = 0; step < kSlabDepth; ++step) {
#pragma unroll
      for (int part = 0; part < 4; ++part) {
        const Vector<Rows> down = slab.left[step][row + part / 2 * kHalf];
        const Vector<Columns> across = slab.right[step][column + part % 2 * kHalf];
        add_outer_product(down.at, across.at, sums[part / 2][part % 2]);
      }
    }
  }
#pragma unroll
  for (int part = 0; part < 4; ++part) {
    problem.store(product, first_row + row + part / 2 * kHalf,
                  first_column + column + part % 2 * kHalf, sums[part / 2][part % 2]);
  }
}

// `tile` is a place in kGemmTiles.
template <class Problem, int Candidate = 0>
void implicit_gemm(Queue queue, int tile, const Problem& problem) {
  if constexpr (Candidate + 1 < std::size(kGemmTiles)) {
    if (tile != Candidate) return implicit_gemm<Problem, Candidate + 1>(queue, tile, problem);
  }
  constexpr GemmTile kTile = kGemmTiles[Candidate];
  launch(queue, {static_cast<unsigned>(kTile.count(problem.shape))},
         implicit_gemm_kernel<kTile.rows, kTile.columns, Problem>, problem);
}

// With no more rows than this, most of any tile would be wasted, and there is too little reuse for
// shared memory to pay. Depthwise layers have one.
inline constexpr int kMostThinRows = 4;

}  // namespace hr::cuda
