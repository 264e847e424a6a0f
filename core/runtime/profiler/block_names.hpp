// Which block of a network each layer belongs to, as far as the names tell.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace hr {

// A name is a path, whose parts end at '.' or '/'. After the parts that all layers share, a block's
// name runs to the first part that is a number, or else has one part. So beside
// "model.pooler.dense", the layer "model.encoder.3.query" is in "model.encoder.3", and the former
// in "model.pooler". A layer whose name has one part is in none, and gets an empty name.
std::vector<std::string> block_names(const Graph& graph, std::span<const Node* const> layers);

}  // namespace hr
