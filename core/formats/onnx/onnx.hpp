// ONNX files, both ways. docs/reference/onnx-support.md lists the ops and the limits.
#pragma once

#include "base/destination.hpp"
#include "base/file.hpp"
#include "graph/graph.hpp"

namespace hr::onnx {

// Each parameter's Value::data holds its values, in writable memory that nothing else refers to.
Graph import_model(const os::File& file);

// Writes what the outputs need, in evaluation mode, and all the parameters. Each
// parameter's Value::data holds its values.
void export_model(const Graph& graph, Destination& destination);

}  // namespace hr::onnx
