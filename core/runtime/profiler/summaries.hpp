// What a model or a batch is made of. Whatever its parts are called, their names stay plain text.
#pragma once

#include <string>
#include <string_view>

#include "graph/graph.hpp"
#include "kernels/context.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

// `format` is "line", "table" or "html". The tables have the inputs, the layers and the outputs.
// With a back end, the graph is a model's.
std::string summary(const Graph& graph, std::string_view format, const Backend* backend = nullptr);
std::string summary(const TensorMap& tensors, std::string_view format);

}  // namespace hr
