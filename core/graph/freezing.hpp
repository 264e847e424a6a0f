#pragma once

#include <span>
#include <string>

#include "graph/graph.hpp"

namespace hr {

// Sets `frozen` on the batch norm layers that match `patterns`, as in select_by_name, and on their
// other uses. A refused call leaves the graph as it was.
void freeze_batch_norm(Graph& graph, std::span<const std::string> patterns);

// The same for parameters. See Value::frozen.
void freeze_parameters(Graph& graph, std::span<const std::string> patterns);

}  // namespace hr
