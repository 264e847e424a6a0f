#pragma once

#include "base/function_ref.hpp"
#include "formats/onnx/export/node_export.hpp"
#include "graph/blocks.hpp"

namespace hr::onnx {

// Writes branches as an If, and a loop as a Loop. `export_block` fills their subgraphs.
void export_control_flow(const Statement& statement, Export& state,
                         FunctionRef<void(const Block&)> export_block);

}  // namespace hr::onnx
