// Rewrites after differentiation that fold a primitive into a neighbour's kernel, by the ops'
// traits. `results` are all still computed.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "graph/graph.hpp"

namespace hr {

using EqualShapes = std::vector<std::pair<ValueId, ValueId>>;

// Merges neighbours where one kernel can do the work of both. Unless `assumed` is null, it may take
// shapes with unknown extents to be equal, and lists those there.
void fuse(const Graph& graph, std::vector<Node>& steps, const ValueIds& results,
          EqualShapes* assumed);

// Lets the forward pass keep the packed form of weights that do not depend on `trained`. The
// backward pass would need a second form, which is not worth its memory.
void keep_frozen_weights(const Graph& graph, std::span<Node> forward, const ValueIds& trained);

// Drops a conversion from uint8, and its scaling by a number, if only products read them. On the
// CPU they convert as they pack, and so read a quarter of the memory.
void read_bytes_in_place(const Graph& graph, std::vector<Node>& steps, const ValueIds& results);

// Drops the transposes between the API's layout and a convolution. On the CPU it transposes a block
// at a time instead, in the cache.
void transpose_in_convolutions(const Graph& graph, std::vector<Node>& steps,
                               const ValueIds& results);

}  // namespace hr
