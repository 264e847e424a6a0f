#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace hr {

// The primitives, with neighbours merged where one kernel can do the work of both. The values in
// `results` are all still computed.
std::vector<Node> fuse(const Graph& graph, const std::vector<const Node*>& primitives,
                       const ValueIds& results);

}  // namespace hr
