#pragma once

#include <string_view>
#include <vector>

#include "formats/onnx/import/messages.hpp"

namespace hr::onnx {

// Gives each `Mul` that only scales the result of a MatMulInteger or a ConvInteger the place of
// that op, as one node of this domain. Its inputs are those of MatMulIntegerToFloat.
inline constexpr std::string_view kFusedDomain = "headrace.fused";
std::vector<NodeMessage> with_scaled_products(const std::vector<NodeMessage>& nodes);

}  // namespace hr::onnx
