#include "formats/onnx/import/windows.hpp"

#include <algorithm>
#include <array>

namespace hr::onnx {
namespace {

constexpr int kMostAxes = 3;
constexpr auto kAutoPads =
    std::to_array<std::string_view>({"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});

}  // namespace

std::vector<std::string_view> with_window(std::vector<std::string_view> attributes) {
  attributes.insert(attributes.end(), {"auto_pad", "dilations", "kernel_shape", "pads", "strides"});
  return attributes;
}

void check_window(const NodeView& node, Features& lacking) {
  if (const size_t axes = node.integers("kernel_shape").size(); axes > kMostAxes) {
    lacking.push_back(concat(axes, " spatial axes"));
  }
  if (const std::string_view mode = node.text("auto_pad", "NOTSET");
      std::ranges::count(kAutoPads, mode) == 0) {
    lacking.push_back(concat("auto_pad ", quote(mode)));
  }
}

int spatial_axes(Term x) {
  if (x.rank() < 3) fail(Code::format, "its input of shape ", x.shape(), " has no spatial axes");
  if (x.rank() - 2 > kMostAxes) unsupported(x.rank() - 2, " spatial axes");
  return x.rank() - 2;
}

Attributes window_settings(const NodeView& node, int axes) {
  Attributes settings{{"stride", node.integers("strides", {1})},
                      {"dilation", node.integers("dilations", {1})}};
  const std::string_view mode = node.text("auto_pad", "NOTSET");
  if (mode.starts_with("SAME")) {
    settings.set("padding", mode == "SAME_UPPER" ? "same" : "same_lower");
    return settings;
  }
  Integers pairs(size_t{2} * axes);
  if (const Integers pads = node.integers("pads"); mode != "VALID" && !pads.empty()) {
    if (pads.size() != pairs.size()) {
      fail(Code::format, "'pads' must have two numbers for each axis");
    }
    // ONNX lists all the starts and then all the ends.
    for (size_t index = 0; index < pairs.size(); ++index) {
      pairs[index] = pads[index / 2 + index % 2 * axes];
    }
  }
  settings.set("padding", pairs);
  return settings;
}

}  // namespace hr::onnx
