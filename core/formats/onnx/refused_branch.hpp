#pragma once

#include <string_view>

namespace hr::onnx {

// The name of a subgraph that stands for a branch that is left out. Running it is an error.
inline constexpr std::string_view kRefusedBranch = "headrace.refused";

}  // namespace hr::onnx
