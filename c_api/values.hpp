// A graph's values as they cross the boundary.
#pragma once

#include "graph/graph.hpp"
#include "handles.hpp"

namespace hr::c_api {

inline constexpr int kSerialShift = 32;

inline hr_value to_value(const hr_graph* graph, ValueId id) {
  return graph->serial << kSerialShift | id;
}

inline ValueId read_value(const hr_graph* graph, hr_value value) {
  const auto id = static_cast<ValueId>(value);
  const ValueId count = unwrap(graph)->value_count();
  if (value >> kSerialShift != graph->serial || id < 0 || id >= count) {
    fail(Code::value, "a value was passed that is missing, or belongs to another graph");
  }
  return id;
}

}  // namespace hr::c_api
