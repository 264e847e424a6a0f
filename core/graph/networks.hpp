// The model library: classic image networks, under torchvision's names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

struct NetworkCall {
  std::string_view network;
  std::optional<std::string> name;  // Prefixes the layers.
  ValueId x = kNoValue;
  int64_t num_classes = 0;  // 0 leaves the last layer out.

  // The parameters' first values, under names without the prefix. It may hold others too, but
  // no further layers of the network itself.
  const TensorMap* weights = nullptr;
  bool reuse = false;
};

std::vector<std::string_view> network_names();

// Returns the logits, or else the features. A refused call leaves the graph as it was.
ValueId add_network(Graph& graph, const NetworkCall& call);

}  // namespace hr
