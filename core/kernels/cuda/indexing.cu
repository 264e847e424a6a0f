// Atomic updates would make a scatter's bits depend on timing, so its updates are sorted by target
// instead, and one thread applies all those of an element.
#include "kernels/cuda/simt/faults.cuh"
#include "kernels/cuda/sorting.cuh"
#include "kernels/indexing.hpp"

namespace hr::cuda {
namespace {

void index_rows(const Gpu& gpu, const IndexTuples& tuples, const int64_t* indices, int64_t* rows,
                FaultSink sink) {
  for_each(gpu.queue, tuples.places.count, [=] __device__(int64_t item) {
    const int64_t* tuple = indices + item * tuples.depth;
    const int64_t row = rows[item] = row_of(tuples, tuple, locate(tuples.places, item).a);
    if (row >= 0) return;
    const auto is_bad = [&](int64_t i) {
      return first_bad_index(tuples, indices + i * tuples.depth) < tuples.depth;
    };
    const int bad = first_bad_index(tuples, tuple);
    report(sink, item, is_bad, tuple[bad], tuples.extent[bad] - 1);
  });
}

template <class Element>
void scatter_sorted(Queue queue, const Scatter& scatter, const SortEntry* sorted,
                    const Element* updates, Element* table) {
  const int64_t width = scatter.width;
  for_each(queue, scatter.count * width, [=] __device__(int64_t index) {
    int64_t at = index / width;
    const int64_t column = index % width;
    const int64_t row = sorted[at].key;
    if (row < 0 || (at > 0 && sorted[at - 1].key == row)) return;
    Element held = table[row * width + column];
    for (; at < scatter.count && sorted[at].key == row; ++at) {
      held = scattered(scatter.reduction, held, updates[sorted[at].position * width + column]);
    }
    table[row * width + column] = held;
  });
}

void scatter(const Gpu& gpu, const Scatter& scatter, Input updates, Output table) {
  if (scatter.count == 0 || scatter.width == 0) return;
  const SortEntry* sorted = sort_keys(gpu, scatter.targets, 1, scatter.count);
  visit_dtype(table.dtype, [&](auto element) {
    using Element = decltype(element);
    scatter_sorted(gpu.queue, scatter, sorted, updates.as<Element>(), table.as<Element>());
  });
}

const auto kIndexingKernels = Registrar(BackendKind::cuda)
                                  .add<index_rows>(kernel::index_rows)
                                  .add_for_all_dtypes<scatter>(kernel::scatter);

}  // namespace
}  // namespace hr::cuda
