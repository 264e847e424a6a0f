// Common subexpressions. Exporters write the arithmetic of a mask, or of a table of positions,
// again for each layer.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace hr {

// Drops each elementwise step, reshape or join of the forward pass that repeats an earlier one, and
// gives its readers that one's value. A step that gives one of `results` stays.
void drop_repeats(const Graph& graph, std::vector<Node>& steps, const ValueIds& results,
                  ValueId first_gradient);

}  // namespace hr
