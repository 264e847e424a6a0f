// Rewrites of a list of primitives that save passes over memory. `results` are all still computed.
#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace hr {

// By ValueId. Being a result counts as being read.
std::vector<int> count_readers(const Graph& graph, const std::vector<Node>& steps,
                               const ValueIds& results);

// Merges neighbours where one kernel can do the work of both.
void fuse(const Graph& graph, std::vector<Node>& steps, const ValueIds& results);

// Drops a conversion from uint8 that only products read. On the CPU they convert as they pack, and
// so read a quarter of the memory.
void read_bytes_in_place(const Graph& graph, std::vector<Node>& steps, const ValueIds& results);

// Drops the transposes between the API's layout and a convolution. On the CPU it transposes a block
// at a time instead, in the cache.
void transpose_in_convolutions(const Graph& graph, std::vector<Node>& steps,
                               const ValueIds& results);

}  // namespace hr
