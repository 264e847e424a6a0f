#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace hr {

// Has each step that can do so read the codes of its quantized weights. A product whose other
// operand comes from `fake_quantize` takes over that rounding. Any other reader, or result, gets a
// float32 copy that each call makes. It comes before fusion.
void read_quantized_weights(Graph& graph, std::vector<Node>& steps, ValueIds& results);

}  // namespace hr
