// A Loop or a Scan that spells out a recurrent layer, as Keras exports a GRU, becomes that layer.
#pragma once

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {

// What end_loop would give for these inputs, or nothing if the loop is no such layer.
Terms as_recurrent_layer(const NodeImport& node, Term step, Term condition, const Terms& values);

}  // namespace hr::onnx
