// Indexing as in numpy, such as x[:, -1], spelled out in public ops.
#pragma once

#include <span>

#include "graph/graph.hpp"
#include "tensor/subscript.hpp"

namespace hr {

// A refused call leaves the graph as it was.
ValueId add_subscripts(Graph& graph, ValueId x, std::span<const Subscript> subscripts);

}  // namespace hr
