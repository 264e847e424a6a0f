// Fusions that only convolutions have. As in fusion.hpp, they come after differentiation, and
// `results` are all still computed.
#pragma once

#include <vector>

#include "graph/graph.hpp"
#include "runtime/compiler/fusion.hpp"

namespace hr {

// Arithmetic with one number for each channel joins the epilogue of the convolution before it: a
// sum as its bias, or a product and a sum as its scale and shift. It comes before `fuse`.
void absorb_channel_arithmetic(const Graph& graph, std::vector<Node>& steps,
                               const ValueIds& results);

// Joins a depthwise layer and its neighbours, or a 1x1 layer that widens and one that narrows
// again, in one step that the CPU computes a band of rows at a time. It also takes in the two
// passes of a squeeze-and-excite: the means of its result, and a gate on its input. It comes last.
// `assumed` is as in `fuse`.
void join_convolution_blocks(const Graph& graph, std::vector<Node>& steps, const ValueIds& results,
                             EqualShapes* assumed);

}  // namespace hr
