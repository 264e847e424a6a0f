#include "kernels/indexing.hpp"

#include <algorithm>
#include <atomic>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"

namespace hr::cpu {
namespace {

void index_rows(const IndexTuples& tuples, const int64_t* indices, int64_t* rows, FaultSink sink) {
  const StridedLoop& places = tuples.places;
  if (places.count == 0) return;
  const int64_t run = places.extent[places.rank - 1];
  const int64_t step = places.a_stride[places.rank - 1];
  std::atomic<bool> faulty = false;
  parallel_ranges(places.count, grain_for(tuples.depth), [&](int64_t begin, int64_t end) {
    const IndexTuples own = tuples;  // No store to `rows` can change a copy.
    int64_t lowest = 0;
    for (int64_t item = begin; item < end;) {
      const int64_t stop = std::min(end, item - item % run + run);
      for (int64_t first = locate(places, item).a; item < stop; ++item, first += step) {
        rows[item] = row_of(own, indices + item * own.depth, first);
        lowest = std::min(lowest, rows[item]);
      }
    }
    if (lowest < 0) faulty = true;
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
