#pragma once

#include <cstdint>

#include "graph/graph.hpp"

namespace hr {

// How many values Graph::apply would give. For an op that gives a list, this checks the call.
int64_t count_results(const Graph& graph, const OpCall& call);

}  // namespace hr
