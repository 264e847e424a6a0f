#pragma once

#include <vector>

#include "graph/node.hpp"

namespace hr {

// Runs one node on the host, outside any model, as it would run in evaluation mode. `inputs` has a
// tensor for each of the node's, undefined where that is left out. An output may share an input's
// memory.
std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs);

}  // namespace hr
