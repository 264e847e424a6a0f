// PyTorch's nn.init functions, for the parameters of a graph.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "graph/graph.hpp"

namespace hr {

// Has models draw the parameters that match `patterns`, as in select_by_name, from the function
// `initializer`: "kaiming_normal". A refused call leaves the graph as it was.
void initialize(Graph& graph, std::span<const std::string> patterns, std::string_view initializer,
                const Attributes& settings);

}  // namespace hr
