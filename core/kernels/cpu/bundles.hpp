// How kernels that work along an axis share its lines among threads and vectors.
#pragma once

#include <algorithm>
#include <array>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {

// Some neighbouring lines, as a SIMD routine takes them.
struct Bundle {
  static constexpr int64_t kTileRows = 64;
  // Longer rows gain little from a tile, and their sums would lose digits.
  static constexpr int64_t kLongestTiled = 16;
  static constexpr int64_t kTileSize = kLongestTiled * kTileRows;
  using Tile = std::array<float, kTileSize>;

  Lines lines;
  int64_t outer;       // The first line's index on the axes before its own.
  int64_t offset;      // Of the first line's first element.
  int64_t index;       // Of the first line among all.
  bool tiled = false;  // The lines are rows of the tensor, and `lines` describes their transpose.

  // The lines' elements in the tensor x: where they lie, or transposed into `tile`.
  const float* read(const float* x, Tile& tile) const {
    if (!tiled) return x + offset;
    simd().transpose(x + offset, lines.length, tile.data(), kTileRows, lines.width, lines.length);
    return tile.data();
  }

  // Has fill(elements) set the lines' elements in the tensor y.
  template <class Fill>
  void write(float* y, Fill fill) const {
    if (!tiled) return fill(y + offset);
    Tile tile;
    fill(tile.data());
    simd().transpose(tile.data(), kTileRows, y + offset, lines.length, lines.length, lines.width);
  }
};

// Each bundle has lines of one outer index. Threads share out whole vectors of lines: the compiler
// may round a partial vector differently, so which lines fall into one must follow from the shape.
template <class Body>
void for_each_outer_bundle(Axis axis, Body body) {
  const int64_t lanes = simd().lanes;
  const int64_t vectors = divide_up(axis.inner, lanes);  // For each outer index.
  const int64_t grain = grain_for(axis.extent * std::min(axis.inner, lanes));
  parallel_ranges(axis.outer * vectors, grain, [&](int64_t first, int64_t end) {
    int64_t outer = first / vectors;
    for (int64_t skipped = first % vectors; first < end;
         first += vectors - skipped, skipped = 0, ++outer) {
      const int64_t inner = skipped * lanes;
      const Lines lines{axis.extent, axis.inner,
                        std::min(axis.inner - inner, (end - first) * lanes)};
      body(Bundle{lines, outer, outer * axis.extent * axis.inner + inner,
                  outer * axis.inner + inner});
    }
  });
}

// The same, but rows go several to a bundle. Along a short row, a vector is mostly empty and each
// step waits for the last. So many short rows, such as the classes of each pixel, are transposed a
// tile at a time, which gives each row a lane.
template <class Body>
void for_each_bundle(Axis axis, Body body) {
  if (axis.inner != 1 || axis.extent == 0) return for_each_outer_bundle(axis, body);
  const bool tiled = axis.extent <= Bundle::kLongestTiled && axis.outer >= simd().lanes;
  const int64_t rows = tiled ? Bundle::kTileRows : divide_up(Bundle::kTileSize, axis.extent);
  const int64_t bundles = divide_up(axis.outer, rows);
  parallel_ranges(bundles, grain_for(rows * axis.extent), [&](int64_t first, int64_t end) {
    for (int64_t row = first * rows; row < end * rows; row += rows) {
      const Lines lines{axis.extent, tiled ? rows : 1, std::min(rows, axis.outer - row)};
      body(Bundle{lines, row, row * axis.extent, row, tiled});
    }
  });
}

}  // namespace hr::cpu
