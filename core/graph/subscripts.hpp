// Indexing as in numpy, such as x[:, -1], spelled out in public ops.
#pragma once

#include <cstdint>
#include <span>

#include "graph/graph.hpp"

namespace hr {

// What stands between two commas. The fields are those of hr_subscript.
struct Subscript {
  enum class Kind : uint8_t { index, slice, value, new_axis, ellipsis };
  struct Bound {
    int64_t number = 0;
    ValueId computed = kNoValue;  // Replaces the number.
  };

  Kind kind = Kind::index;
  int64_t index = 0;
  ValueId value = kNoValue;
  Bound start;
  Bound stop;
  int64_t step = 1;
};

// A refused call leaves the graph as it was.
ValueId add_subscripts(Graph& graph, ValueId x, std::span<const Subscript> subscripts);

}  // namespace hr
