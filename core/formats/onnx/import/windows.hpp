// What the rules of convolutions and pools share.
#pragma once

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {

void add_convolution_rules(Rules& rules);

// These attributes, and those that all windows have.
std::vector<std::string_view> with_window(std::vector<std::string_view> attributes);

// A Rule::check.
void check_window(const NodeView& node, Features& lacking);

// 1, 2 or 3.
int spatial_axes(Term x);

// The node's stride, dilation and padding. The last is a name, or a pair for each axis.
Attributes window_settings(const NodeView& node, int axes);

}  // namespace hr::onnx
