// A graph's values as they cross the boundary.
#pragma once

#include "arguments.hpp"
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

// As hr_graph_input takes it.
inline Shape read_named_shape(int32_t rank, const int64_t* extents, const char* const* axis_names) {
  Shape shape = read_shape(rank, extents);
  for (int axis = 0; axis < rank; ++axis) {
    if (const char* name = axis_names != nullptr ? axis_names[axis] : nullptr) {
      if (*name == '\0') fail(Code::value, "the name of axis ", axis, " is empty");
      shape[axis] = named_extent(name);
    } else if (shape[axis] < 0) {
      fail(Code::shape, "axis ", axis, " has the negative extent ", shape[axis],
           "; give it a name to let it vary");
    }
  }
  return shape;
}

}  // namespace hr::c_api
