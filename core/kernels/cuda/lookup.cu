// Picking by index. Atomic additions would make the gradient's bits depend on timing, so its terms
// are sorted by token instead, and each row of the table sums its own.
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/faults.cuh"
#include "kernels/cuda/simt/lines.cuh"
#include "kernels/cuda/sorting.cuh"
#include "kernels/expression.hpp"
#include "kernels/lookup.hpp"

namespace hr::cuda {
namespace {

template <class Element>
void pick_rows(Queue queue, const Lookup& lookup, const Element* table, Element* y,
               FaultSink sink) {
  // Even with nothing to pick from, the tokens are checked.
  const Axis lines{std::max<int64_t>(lookup.outer, 1) * lookup.count,
                   lookup.outer > 0 ? lookup.width : 0, 1};
  for_each_line(queue, lines, [=] __device__(const Line& line) {
    if (!line.exists) return;
    const int64_t outer = lookup.outer > 1 ? line.index / lookup.count : 0;
    const int64_t token = lookup.tokens[line.index - outer * lookup.count];
    const bool known = is_row(lookup, token);
    const Element* row = table + (known ? outer * lookup.rows + token : 0) * lookup.width;
    line.for_each_pack(0, line.extent, [&](Slice slice, int64_t column) {
      store(y, slice, known ? load(row, {column, 1, slice.size}) : Pack<Element>{});
    });
    const auto is_bad = [&](int64_t i) { return !is_row(lookup, lookup.tokens[i]); };
    if (!known && outer == 0 && line.leads())
      report(sink, line.index, is_bad, token, lookup.rows - 1);
  });
}

void lookup(const Gpu& gpu, const Lookup& lookup, Input table, Output y, FaultSink sink) {
  visit_bits(table, y,
             [&](const auto* from, auto* to) { pick_rows(gpu.queue, lookup, from, to, sink); });
}

void lookup_gradient(const Gpu& gpu, const Lookup& lookup, const float* dy, float* dtable,
                     bool accumulate) {
  if (lookup.count == 0 || lookup.rows == 0)
    return fill(gpu, dtable, accumulate ? 0 : lookup.outer * lookup.rows * lookup.width, 0);
  const SortEntry* sorted = sort_keys(gpu, lookup.tokens, 1, lookup.count);

  // The occurrences of token t are sorted[starts[t], starts[t + 1]).
  auto* const starts = gpu.context.scratch<int64_t>(lookup.rows + 1);
  for_each(gpu.queue, lookup.rows + 1, [=] __device__(int64_t token) {
    starts[token] = rank_in(sorted, 0, lookup.count, {token, 0});
  });

  // A line is one element of the table, and its team is sized for the average token.
  const Axis terms{lookup.outer * lookup.rows, runs_of(lookup.rows, lookup.count), lookup.width};
  for_each_line(gpu.queue, terms, [=] __device__(const Line& line) {
    float total = 0;
    if (line.exists) {
      const int64_t outer = lookup.outer > 1 ? line.outer / lookup.rows : 0;
      const int64_t token = line.outer - outer * lookup.rows;
      const float* column =
          dy + outer * lookup.count * lookup.width + (line.index - line.outer * lookup.width);
      const int64_t end = starts[token + 1];
      for (int64_t at = starts[token] + line.team.member(); at < end; at += line.team.size) {
        total += column[sorted[at].position * lookup.width];
      }
    }
    total = line.team.sum(total);
    if (!line.leads() || (accumulate && total == 0)) return;
    dtable[line.index] = accumulate ? dtable[line.index] + total : total;
  });
}

void assign_slots(const Gpu& gpu, const Lookup& lookup, int64_t* slots, int64_t* rows) {
  if (lookup.count == 0) return;
  const SortEntry* sorted = sort_keys(gpu, lookup.tokens, 1, lookup.count);
  const int64_t slot_total = slot_count(lookup);
  const bool by_row = slot_total == lookup.rows;
  for_each(gpu.queue, lookup.count, [=] __device__(int64_t index) {
    const auto first_position = [&](int64_t token) -> int64_t {
      if (!is_row(lookup, token)) return -1;
      const int64_t at = rank_in(sorted, 0, lookup.count, {token, 0});
      return at < lookup.count && sorted[at].key == token ? sorted[at].position : -1;
    };
    const int64_t token = lookup.tokens[index];
    if (by_row) {
      slots[index] = is_row(lookup, token) ? token : -1;
      if (index < slot_total) rows[index] = first_position(index) >= 0 ? index : -1;
    } else {
      const int64_t first = first_position(token);
      slots[index] = first;
      rows[index] = first == index ? token : -1;
    }
  });
}

const auto kLookupKernels = Registrar(BackendKind::cuda)
                                .add_for_all_dtypes<lookup>(kernel::lookup)
                                .add<lookup_gradient>(kernel::lookup_gradient)
                                .add<assign_slots>(kernel::assign_slots);

}  // namespace
}  // namespace hr::cuda
