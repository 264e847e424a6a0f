// Conv and ConvTranspose.
#include <algorithm>

#include "base/sizes.hpp"
#include "formats/onnx/import/windows.hpp"
#include "graph/ops/windows.hpp"

namespace hr::onnx {
namespace {

// As the layer that a user would have written if there is one, and otherwise as the function.
Term convolve(const NodeImport& node, Attributes settings, bool transposed) {
  const Term x = node.input(0);
  const Term weight = node.weight(1);
  const Term bias = node.has_input(2) ? node.weight(2) : Term();
  const int64_t groups = node.integer("group", 1);
  settings.set("groups", groups);
  const Shape filters = weight.shape();
  if (!is_fixed(weight) || filters.rank() != x.rank() || !filters.known() ||
      !is_known(x.shape()[1])) {
    return emit(transposed ? "convolve_transposed" : "convolve", {x, weight, bias}, settings);
  }
  const int64_t per_group = std::max<int64_t>(groups, 1);  // The layer refuses fewer.
  settings.set("out_channels", transposed ? checked_multiply(filters[1], per_group) : filters[0]);
  settings.set("kernel_size", Integers(filters.begin() + 2, filters.end()));
  settings.set("bias", static_cast<bool>(bias));
  return emit_layer(concat(transposed ? "conv_transpose" : "conv", x.rank() - 2, "d"), {x},
                    settings, bias ? Terms{weight, bias} : Terms{weight})[0];
}

Terms convolution(const NodeImport& node) {
  return {convolve(node, window_settings(node, spatial_axes(node.input(0))), false)};
}

// `output_shape` decides the padding, from sides that may be dynamic. So this computes the longest
// result that there can be, and crops that.
Term convolve_to_shape(const NodeImport& node, Attributes settings) {
  const int axes = spatial_axes(node.input(0));
  const Integers wanted = node.integers("output_shape");
  // Some files begin it with the batch and the channels.
  if (std::ssize(wanted) != axes && std::ssize(wanted) != axes + 2) {
    fail(Code::format, "'output_shape' must have one number for each of ", axes, " spatial axes");
  }
  const Shape given = ops::per_axis(settings, "output_padding", axes, 0);
  const Shape strides = ops::per_axis(settings, "stride", axes);
  Integers longest;
  for (int axis = 0; axis < axes; ++axis)
    longest.push_back(std::max(given[axis], strides[axis] - 1));
  settings.set("padding", Integers{0});
  settings.set("output_padding", longest);
  Term y = convolve(node, settings, true);
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t side = wanted[wanted.size() - axes + axis];
    const int64_t most = y.shape()[2 + axis];
    if (side < 1 || side > (is_known(most) ? most : INT32_MAX)) {
      fail(Code::format, "no padding gives the side ", side, " that 'output_shape' has");
    }
    const Term excess = extent(y, 2 + axis) - y.integers({side + longest[axis] - given[axis]});
    const Term total = arithmetic("maximum", excess, y.integers({0}));
    const Term half = total / y.integers({2});
    const Term start = node.text("auto_pad", "") == "SAME_UPPER" ? half : total - half;
    y = with_extent(slice(y, 2 + axis, start, start + y.integers({side})), 2 + axis, side);
  }
  return y;
}

Terms transposed_convolution(const NodeImport& node) {
  Attributes settings = window_settings(node, spatial_axes(node.input(0)));
  settings.set("output_padding", node.integers("output_padding", {0}));
  if (!node.integers("output_shape").empty()) return {convolve_to_shape(node, settings)};
  return {convolve(node, settings, true)};
}

}  // namespace

void add_convolution_rules(Rules& rules) {
  rules.push_back({"Conv", with_window({"group"}), convolution, check_window});
  rules.push_back({"ConvTranspose", with_window({"group", "output_padding", "output_shape"}),
                   transposed_convolution, check_window});
}

}  // namespace hr::onnx
