// Indices as row numbers, and writing to such rows. Reading them is a lookup.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/portable.hpp"
#include "kernels/registry.hpp"
#include "kernels/strided.hpp"
#include "kernels/types.hpp"

namespace hr {

// Tuples of indices into some axes of a table. The table's other coordinates follow from where a
// tuple lies among the others.
struct IndexTuples {
  StridedLoop places;  // A step for each tuple. Operand a is the row that a tuple of zeros names.
  int depth = 0;       // The indices in a tuple.
  int64_t extent[StridedLoop::kMaxAxes] = {};  // Of the axis that each of them runs along.
  int64_t stride[StridedLoop::kMaxAxes] = {};  // In rows.
};

// The place of a tuple's first index that is out of range, or else `depth`.
HR_PORTABLE int first_bad_index(const IndexTuples& tuples, const int64_t* tuple) {
  int at = 0;
  while (at < tuples.depth && tuple[at] >= -tuples.extent[at] && tuple[at] < tuples.extent[at])
    ++at;
  return at;
}

// The row that a tuple names, counted from `row`, or -1 if it names none.
HR_PORTABLE int64_t row_of(const IndexTuples& tuples, const int64_t* tuple, int64_t row) {
  for (int at = 0; at < tuples.depth; ++at) {
    const int64_t index = tuple[at] < 0 ? tuple[at] + tuples.extent[at] : tuple[at];
    if (index < 0 || index >= tuples.extent[at]) return -1;
    row += index * tuples.stride[at];
  }
  return row;
}

enum class ScatterReduction : uint8_t { none, add, mul, max, min };

// Updates (count, width) for a table (rows, width).
struct Scatter {
  const int64_t* targets = nullptr;  // (count): each update's row, or -1 to drop it.
  int64_t count = 0;
  int64_t rows = 0;
  int64_t width = 0;
  ScatterReduction reduction = ScatterReduction::none;
};

// Integers wrap, and NaN is both the largest and the smallest number.
template <class Element>
HR_PORTABLE Element scattered(ScatterReduction reduction, Element held, Element update) {
  if (reduction == ScatterReduction::none) return update;
  if constexpr (std::is_same_v<Element, Bool>) {
    const bool any = reduction == ScatterReduction::add || reduction == ScatterReduction::max;
    const bool a = held != Bool{};
    const bool b = update != Bool{};
    return static_cast<Bool>(any ? a || b : a && b);
  } else {
    using Wide = std::conditional_t<std::is_floating_point_v<Element>, Element, uint64_t>;
    const auto a = static_cast<Wide>(held);
    const auto b = static_cast<Wide>(update);
    if (reduction == ScatterReduction::add) return static_cast<Element>(a + b);
    if (reduction == ScatterReduction::mul) return static_cast<Element>(a * b);
    const bool stays = reduction == ScatterReduction::max ? held > update : held < update;
    return stays || held != held ? held : update;
  }
}

namespace kernel {

// rows (places.count) = row_of each tuple of `indices` (places.count, depth). A bad one is a fault.
inline constinit Kernel<void(const IndexTuples& tuples, const int64_t* indices, int64_t* rows,
                             FaultSink sink)>
    index_rows{"index_rows"};

// Applies the updates to `table` in their order.
inline constinit Kernel<void(const Scatter& scatter, Input updates, Output table)> scatter{
    "scatter"};

}  // namespace kernel

}  // namespace hr
