#include "kernels/indexing.hpp"

#include <algorithm>
#include <atomic>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

// Of `count` neighbouring tuples, whose first rows lie `step` apart. Negative if any is bad.
int64_t number_run(const IndexTuples& tuples, const int64_t* indices, int64_t count, int64_t first,
                   int64_t step, int64_t* rows) {
  int64_t signs = 0;
  if (tuples.depth == 1) {  // This copy lives in registers.
    const IndexTuples single{
        .depth = 1, .extent = {tuples.extent[0]}, .stride = {tuples.stride[0]}};
    for (int64_t item = 0; item < count; ++item) {
      signs |= rows[item] = row_of(single, indices + item, first + item * step);
    }
    return signs;
  }
  for (int64_t item = 0; item < count; ++item) {
    signs |= rows[item] = row_of(tuples, indices + item * tuples.depth, first + item * step);
  }
  return signs;
}

void index_rows(const IndexTuples& tuples, const int64_t* indices, int64_t* rows, FaultSink sink) {
  const StridedLoop& places = tuples.places;
  if (places.count == 0) return;
  const int64_t run = places.extent[places.rank - 1];
  const int64_t step = places.a_stride[places.rank - 1];
  std::atomic<bool> faulty = false;
  parallel_ranges(places.count, grain_for(tuples.depth), [&](int64_t begin, int64_t end) {
    for (int64_t count = 0; begin < end; begin += count) {
      count = std::min(end - begin, run - begin % run);
      const int64_t* given = indices + begin * tuples.depth;
      if (number_run(tuples, given, count, locate(places, begin).a, step, rows + begin) < 0)
        faulty = true;
    }
  });
  if (!faulty) return;
  const int64_t* tuple = indices + (std::find(rows, rows + places.count, -1) - rows) * tuples.depth;
  const int bad = first_bad_index(tuples, tuple);
  report(sink, tuple[bad], tuples.extent[bad] - 1);
}

// Each thread owns some rows of the table and reads all the targets, so the updates of a row keep
// their order, however many threads there are.
template <class Element>
void scatter_rows(const Scatter& scatter, const Element* updates, Element* table) {
  const int64_t width = scatter.width;
  const int64_t parts = std::max<int64_t>(scatter.count * width / kGrain, 1);
  parallel_ranges(scatter.rows, divide_up(scatter.rows, parts), [&](int64_t begin, int64_t end) {
    const ScatterReduction reduction = scatter.reduction;
    for (int64_t item = 0; item < scatter.count; ++item) {
      const int64_t row = scatter.targets[item];
      if (row < begin || row >= end) continue;
      const Element* from = updates + item * width;
      Element* to = table + row * width;
      if (reduction == ScatterReduction::none && width > 1) {
        std::copy_n(from, width, to);
        continue;
      }
      for (int64_t column = 0; column < width; ++column) {
        to[column] = scattered(reduction, to[column], from[column]);
      }
    }
  });
}

void scatter(const Scatter& scatter, Input updates, Output table) {
  if (scatter.rows == 0 || scatter.width == 0) return;
  visit_dtype(table.dtype,
              [&]<class Element>(Element) { scatter_rows<Element>(scatter, updates, table); });
}

const auto kIndexingKernels = Registrar(BackendKind::cpu)
                                  .add<index_rows>(kernel::index_rows)
                                  .add_for_all_dtypes<scatter>(kernel::scatter);

}  // namespace
}  // namespace hr::cpu
