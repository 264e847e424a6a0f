// What a model or a batch is made of. Whatever its parts are called, their names stay plain text.
#pragma once

#include <string>
#include <string_view>

#include "graph/graph.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

// `format` is "line", "table" or "html". The tables have the inputs, the layers and the outputs.
std::string summary(const Graph& graph, const Device& device, std::string_view format);
std::string summary(const TensorMap& tensors, std::string_view format);

}  // namespace hr
