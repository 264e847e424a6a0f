// Sums down the columns of a matrix whose rows are contiguous, such as images with channels last.
// The rows are cut into parts that fill the device, and a team takes one pack of columns in one
// part.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cuda/simt/lines.cuh"

namespace hr::cuda {

struct RowParts {
  // Neither count is zero.
  RowParts(Queue queue, int64_t row_count, int64_t packs_per_row)
      : rows(row_count), packs(packs_per_row) {
    constexpr int64_t kBlocksPerMultiprocessor = 4;
    constexpr int64_t kFewestRows = 128;
    const int64_t wanted = runs_of(runs_of(kWarpSize, packs),
                                   kBlocksPerMultiprocessor * queue.context.multiprocessors());
    size = std::min(rows, std::max(kFewestRows, runs_of(wanted, rows)));
    count = runs_of(size, rows);
  }

  int64_t rows;
  int64_t packs;
  int64_t size;  // Of each part but the last.
  int64_t count;
};

// One member's view of its team's work. As with a Line, it may not exist, and then has no rows.
struct ColumnPack {
  const Line& line;
  int64_t part;
  int64_t pack;
  int64_t first_row;
  int64_t end_row;

  // The sum of term(row), a Pack<float>, over the part.
  template <class Term>
  __device__ __forceinline__ Pack<float> sum(Term term) const {
    Pack<float> own{};
    for_each_row(
        [&](int64_t row) { own = map([](float a, float b) { return a + b; }, own, term(row)); });
    return total(own);
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_row(Visit visit) const {
    for (int64_t row = first_row + line.team.member(); row < end_row; row += line.team.size)
      visit(row);
  }

  // Of the members' own sums.
  __device__ __forceinline__ Pack<float> total(const Pack<float>& own) const {
    return generate([&](int lane) { return line.team.sum(own.lanes[lane]); });
  }
};

template <class Body>
struct ColumnLoop {
  RowParts parts;
  Body body;

  __device__ void operator()(const Line& line) const {
    const int64_t part = line.exists ? line.outer : 0;
    const int64_t first = part * parts.size;
    body(ColumnPack{line, part, line.index % parts.packs, first,
                    std::min(first + line.extent, parts.rows)});
  }
};

// Queues body(columns) for each pack of each part.
template <class Body>
void for_each_column_pack(Queue queue, const RowParts& parts, const Body& body) {
  constexpr int kLeastBlocks = 2;  // See for_each_line.
  for_each_line<kLeastBlocks>(queue, {parts.count, parts.size, parts.packs},
                              ColumnLoop<Body>{parts, body});
}

}  // namespace hr::cuda
