// Embeddings. Atomic additions would make the gradient's bits depend on timing, so its terms are
// sorted by token instead, and each row of the table sums its own.
#include <utility>

#include "kernels/cuda/cuda_kernels.hpp"
#include "kernels/cuda/faults.cuh"
#include "kernels/cuda/lines.cuh"

namespace hr::cuda {
namespace {

struct alignas(16) Occurrence {
  int64_t token;
  int64_t position;
};

__device__ bool precedes(Occurrence a, Occurrence b) {
  return a.token != b.token ? a.token < b.token : a.position < b.position;
}

// How many of sorted[begin, end) precede `occurrence`.
__device__ int64_t rank_in(const Occurrence* sorted, int64_t begin, int64_t end,
                           Occurrence occurrence) {
  int64_t low = begin;
  while (low < end) {
    const int64_t middle = low + (end - low) / 2;
    if (precedes(sorted[middle], occurrence)) {
      low = middle + 1;
    } else {
      end = middle;
    }
  }
  return low - begin;
}

// A merge sort in which every element finds its own place: by counting in its first run, and then
// by bisecting the runs that this is merged with. Returns whichever buffer holds the result.
const Occurrence* sort_tokens(Queue queue, const Lookup& lookup, Occurrence* sorted,
                              Occurrence* spare) {
  constexpr int64_t kFirstRun = 128;
  constexpr int64_t kWays = 8;
  const int64_t count = lookup.count;
  for_each(queue, count, [=] __device__(int64_t position) {
    const Occurrence own{lookup.tokens[position], position};
    const int64_t first = position - position % kFirstRun;
    int64_t place = first;
    for (int64_t other = first; other < first + kFirstRun && other < count; ++other) {
      if (precedes({lookup.tokens[other], other}, own)) ++place;
    }
    sorted[place] = own;
  });
  for (int64_t run = kFirstRun; run < count; run *= kWays) {
    for_each(queue, count, [=] __device__(int64_t index) {
      const Occurrence own = sorted[index];
      const int64_t first = index - index % (run * kWays);
      int64_t place = first;
      for (int64_t begin = first; begin < first + run * kWays && begin < count; begin += run) {
        place += rank_in(sorted, begin, clamp_length(begin + run, count), own);
      }
      spare[place] = own;
    });
    std::swap(sorted, spare);
  }
  return sorted;
}

}  // namespace

void CudaKernels::embedding(const Lookup& lookup, const float* table, float* y, FaultSink sink) {
  for_each_line(queue_, {lookup.count, lookup.width, 1}, [=] __device__(const Line& line) {
    if (!line.exists) return;
    const int64_t token = lookup.tokens[line.index];
    const bool known = is_row(lookup, token);
    line.for_each_pack(0, line.extent, [&](Slice slice, int64_t column) {
      store(y, slice,
            known ? load(table, {token * lookup.width + column, 1, slice.size}) : Pack<float>{});
    });
    const auto is_bad = [&](int64_t i) { return !is_row(lookup, lookup.tokens[i]); };
    if (!known && line.leads()) report(sink, line.index, is_bad, token, lookup.rows - 1);
  });
}

void CudaKernels::embedding_gradient(const Lookup& lookup, const float* dy, float* dtable) {
  if (lookup.count == 0 || lookup.rows == 0) return fill(dtable, lookup.rows * lookup.width, 0);
  const auto buffers = scratch<Occurrence>(2 * lookup.count);
  const Occurrence* sorted =
      sort_tokens(queue_, lookup, buffers.get(), buffers.get() + lookup.count);

  // The occurrences of token t are sorted[starts[t], starts[t + 1]).
  const auto boundaries = scratch<int64_t>(lookup.rows + 1);
  int64_t* starts = boundaries.get();
  for_each(queue_, lookup.rows + 1, [=] __device__(int64_t token) {
    starts[token] = rank_in(sorted, 0, lookup.count, {token, 0});
  });

  // A line is one element of the table, and its team is sized for the average token.
  const Axis terms{lookup.rows, runs_of(lookup.rows, lookup.count), lookup.width};
  for_each_line(queue_, terms, [=] __device__(const Line& line) {
    float total = 0;
    if (line.exists) {
      const float* column = dy + (line.index - line.outer * lookup.width);
      const int64_t end = starts[line.outer + 1];
      for (int64_t at = starts[line.outer] + line.team.member(); at < end; at += line.team.size) {
        total += column[sorted[at].position * lookup.width];
      }
    }
    total = line.team.sum(total);
    if (line.leads()) dtable[line.index] = total;
  });
}

}  // namespace hr::cuda
