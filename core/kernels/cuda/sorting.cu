#include <utility>

#include "kernels/cuda/sorting.cuh"

namespace hr::cuda {

// A merge sort in which every element finds its own place: by counting in its first run, and then
// by bisecting the runs that this is merged with.
const SortEntry* sort_keys(const Gpu& gpu, const int64_t* keys, int64_t lines, int64_t extent) {
  constexpr int64_t kFirstRun = 128;
  constexpr int64_t kWays = 8;
  const int64_t count = lines * extent;
  auto* sorted = gpu.context.scratch<SortEntry>(2 * count);
  SortEntry* spare = sorted + count;
  for_each(gpu.queue, count, [=] __device__(int64_t index) {
    const SortEntry own{keys[index], lines > 1 ? index % extent : index};
    const int64_t line = index - own.position;  // Where it starts.
    const int64_t first = own.position - own.position % kFirstRun;
    int64_t place = line + first;
    for (int64_t other = first; other < first + kFirstRun && other < extent; ++other) {
      if (precedes({keys[line + other], other}, own)) ++place;
    }
    sorted[place] = own;
  });
  for (int64_t run = kFirstRun; run < extent; run *= kWays) {
    for_each(gpu.queue, count, [=] __device__(int64_t index) {
      const SortEntry own = sorted[index];
      const int64_t at = lines > 1 ? index % extent : index;
      const int64_t line = index - at;
      const int64_t first = at - at % (run * kWays);
      int64_t place = line + first;
      for (int64_t begin = first; begin < first + run * kWays && begin < extent; begin += run) {
        place += rank_in(sorted + line, begin, clamp_length(begin + run, extent), own);
      }
      spare[place] = own;
    });
    std::swap(sorted, spare);
  }
  return sorted;
}

namespace {

// keys (outer, inner, extent).
template <class Element>
void make_sort_keys(Queue queue, const Sort& sort, const Element* x, int64_t* keys) {
  const Axis axis = sort.axis;
  for_each(queue, axis.outer * axis.inner * axis.extent, [=] __device__(int64_t index) {
    const int64_t line = index / axis.extent;
    const int64_t row = line / axis.inner * axis.extent + index % axis.extent;
    keys[index] = sort_key(x[row * axis.inner + line % axis.inner], sort.descending);
  });
}

void argsort(const Gpu& gpu, const Sort& sort, Input x, int64_t* positions) {
  const Axis axis = sort.axis;
  const int64_t lines = axis.outer * axis.inner;
  if (sort.kept == 0 || lines == 0) return;
  auto* const keys = gpu.context.scratch<int64_t>(lines * axis.extent);
  visit_dtype(x.dtype, [&](auto element) {
    make_sort_keys(gpu.queue, sort, x.as<decltype(element)>(), keys);
  });
  const SortEntry* sorted = sort_keys(gpu, keys, lines, axis.extent);
  for_each(gpu.queue, lines * sort.kept, [=] __device__(int64_t index) {
    const int64_t row = index / axis.inner;
    const int64_t line = row / sort.kept * axis.inner + index % axis.inner;
    positions[index] = sorted[line * axis.extent + row % sort.kept].position;
  });
}

// ---- Running sums. A thread takes a piece of a line, and starts from the sum of the earlier
// pieces, which is the same problem on a shorter line.

constexpr int64_t kSummedPiece = 32;

struct SummedPiece {
  int64_t first;  // The offset of the element that is summed first.
  int64_t stride;
  int64_t length;
};

// `index` is into (outer, pieces, inner).
__device__ SummedPiece summed_piece(const RunningSum& sum, int64_t index) {
  const Axis axis = sum.axis;
  const int64_t pieces = runs_of(kSummedPiece, axis.extent);
  const int64_t step = index / axis.inner % pieces * kSummedPiece;
  const int64_t row =
      index / axis.inner / pieces * axis.extent + (sum.reverse ? axis.extent - 1 - step : step);
  return {row * axis.inner + index % axis.inner, sum.reverse ? -axis.inner : axis.inner,
          clamp_length(axis.extent - step, kSummedPiece)};
}

template <class Element>
void cumsum(const Gpu& gpu, const RunningSum& sum, const Element* x, Element* y) {
  using Total = Accumulator<Element>;
  const Axis pieces{sum.axis.outer, runs_of(kSummedPiece, sum.axis.extent), sum.axis.inner};
  const int64_t count = pieces.outer * pieces.extent * pieces.inner;
  if (count == 0) return;
  Total* starts = nullptr;
  if (pieces.extent > 1) {
    auto* const totals = gpu.context.scratch<Total>(2 * count);
    for_each(gpu.queue, count, [=] __device__(int64_t index) {
      const SummedPiece piece = summed_piece(sum, index);
      Total total = 0;
      for (int64_t step = 0; step < piece.length; ++step) {
        total += static_cast<Total>(x[piece.first + step * piece.stride]);
      }
      totals[index] = total;
    });
    starts = totals + count;
    cumsum<Total>(gpu, {pieces, true, false}, totals, starts);
  }
  for_each(gpu.queue, count, [=] __device__(int64_t index) {
    const SummedPiece piece = summed_piece(sum, index);
    Total total = starts != nullptr ? starts[index] : 0;
    for (int64_t step = 0; step < piece.length; ++step) {
      const int64_t at = piece.first + step * piece.stride;
      const Total before = total;
      total += static_cast<Total>(x[at]);
      y[at] = static_cast<Element>(sum.exclusive ? before : total);
    }
  });
}

const auto kSortingKernels = Registrar(BackendKind::cuda)
                                 .add_for_all_dtypes<argsort>(kernel::argsort)
                                 .add<cumsum<float>>(kernel::cumsum)
                                 .add<cumsum<double>>(kernel::cumsum, DType::float64)
                                 .add<cumsum<int64_t>>(kernel::cumsum, DType::int64)
                                 .add<cumsum<int32_t>>(kernel::cumsum, DType::int32);

}  // namespace
}  // namespace hr::cuda
