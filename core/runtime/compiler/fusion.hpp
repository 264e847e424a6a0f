// Rewrites after differentiation that fold a primitive into a neighbour's kernel, by the ops'
// traits. `results` are all still computed.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace hr {

// Merges neighbours where one kernel can do the work of both.
void fuse(const Graph& graph, std::vector<Node>& steps, const ValueIds& results);

// Drops a conversion from uint8, and its scaling by a number, if only products read them. On the
// CPU they convert as they pack, and so read a quarter of the memory.
void read_bytes_in_place(const Graph& graph, std::vector<Node>& steps, const ValueIds& results);

// Drops the transposes between the API's layout and a convolution. On the CPU it transposes a block
// at a time instead, in the cache.
void transpose_in_convolutions(const Graph& graph, std::vector<Node>& steps,
                               const ValueIds& results);

}  // namespace hr
