#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

// An input that takes, in each call, the value that an output had in the call before.
struct CarryLink {
  std::string input;
  std::string output;
};

// Refuses unknown names, types that cannot be equal, and an input that is carried twice.
void check_links(const Graph& graph, const std::vector<CarryLink>& links);

// What the batch makes of a named extent, or the name still if none of its inputs has that axis.
int64_t extent_in(const TensorMap& batch, const Graph& graph, int64_t named);

}  // namespace hr
