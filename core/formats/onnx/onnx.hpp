// ONNX files, both ways. docs/onnx.md lists the ops and the limits.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/file.hpp"
#include "graph/graph.hpp"
#include "tensor/tensor_map.hpp"

namespace hr::onnx {

// Each parameter's Value::data holds its values, in writable memory that nothing else refers to.
Graph import_model(const os::File& file);

// Writes, atomically, the part of the graph that `outputs` need. `parameters` are on the host.
void export_model(const Graph& graph, const TensorMap& parameters,
                  std::span<const std::string> outputs, std::string_view path);

}  // namespace hr::onnx
