// Quantized weights in ONNX: an initializer of their codes, and a node that makes floats of it.
#pragma once

#include <string>
#include <vector>

#include "formats/onnx/export/document.hpp"

namespace hr::onnx {

// A parameter in whichever form the graph has it.
Ref export_parameter(Document& document, const Value& parameter);

// Weights that hold the parameters `members`, as in Document::add_stack.
Ref export_quantized_stack(Document& document, const std::string& name,
                           const std::vector<std::string>& members, const QuantizedTensor& tensor);

// Whether DequantizeLinear can describe its blocks.
bool has_onnx_form(const QuantizedTensor& tensor);

}  // namespace hr::onnx
