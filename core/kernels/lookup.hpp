// Picking by index.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/types.hpp"

namespace hr {

// Rows of a table (outer, rows, width), picked by tokens. A token outside [0, rows) is a fault, and
// picks zeros.
struct Lookup {
  const int64_t* tokens = nullptr;  // (count)
  int64_t count = 0;
  int64_t rows = 0;
  int64_t width = 0;
  int64_t outer = 1;
};

HR_PORTABLE bool is_row(const Lookup& lookup, int64_t token) {
  return token >= 0 && token < lookup.rows;
}

// A sparse gradient has a slot for each row of the table or for each token, whichever are fewer.
HR_PORTABLE int64_t slot_count(const Lookup& lookup) {
  return lookup.rows < lookup.count ? lookup.rows : lookup.count;
}

namespace kernel {

// y (outer, count, width) = the tokens' rows of `table`.
inline constinit Kernel<void(const Lookup& lookup, Input table, Output y, FaultSink sink)> lookup{
    "lookup"};

// Each row of dtable = the sum of the rows of dy whose token picked it, plus what it held if
// `accumulate`.
inline constinit Kernel<void(const Lookup& lookup, Input dy, Output dtable, bool accumulate)>
    lookup_gradient{"lookup_gradient"};

// Gives equal tokens one slot: their row if every row has a slot, and otherwise the position of the
// first of them. slots (count) = each token's slot, and rows (slot_count) = each slot's row. Both
// have -1 for none.
inline constinit Kernel<void(const Lookup& lookup, int64_t* slots, int64_t* rows)> assign_slots{
    "assign_slots"};

}  // namespace kernel

}  // namespace hr
