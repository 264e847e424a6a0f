// Copying a graph, or a part of one. Parameters and constants share their data with the source.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "graph/graph.hpp"

namespace hr {

// A name is that of an input, an output or a layer of the source. A layer stands for its first
// result, and "<layer>[1]" for its second.
struct Inclusion {
  NamedValues inputs;  // Where the part begins, and the including graph's value for each.
  std::vector<std::string> outputs;
  std::string prefix;  // For the names of layers and parameters.
  bool reuse = false;  // Share parameters whose names are taken, instead of refusing.
};

// Returns the value that stands for each of the outputs. Each parameter of `source` has its data.
ValueIds include(Graph& graph, const Graph& source, const Inclusion& inclusion);

// A graph with only these outputs, and only what they need.
Graph extract(const Graph& source, std::span<const std::string> outputs);

// Visits the inputs, parameters and constants by their ids, and the nodes, in the order in which
// they were added.
void walk(const Graph& graph, FunctionRef<void(ValueId)> visit_leaf,
          FunctionRef<void(const Node&)> visit_node);

// A node's inputs as Graph::apply_with_parameters takes them.
struct SplitInputs {
  ValueIds inputs;
  ValueIds parameters;
};

SplitInputs split_inputs(const Node& node);

}  // namespace hr
