// What ONNX forbids, but a rule would turn into some result instead of an error.
#pragma once

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {

// Refuses such a node. Where that depends on the extents of a call, the first input is replaced by
// a view of it that refuses the call.
void validate(const NodeView& node, ImportBuilder& builder, Terms& inputs);

}  // namespace hr::onnx
