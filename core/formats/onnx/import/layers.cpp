// Products, convolutions, pools and dropout.
#include <numeric>

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {
namespace {

// ---- Products

// x times the transpose of `weight`, as the layer that a user would have written if there is one.
Term linear(Term x, Term weight, Term bias) {
  const bool is_dense = builder_of(weight).is_parameter(weight.id()) && weight.rank() == 2 &&
                        x.rank() > 0 && x.shape().back() == weight.shape()[1] &&
                        weight.shape()[0] > 0;
  if (!is_dense) return emit("linear", {x, weight, bias});
  return emit_layer("dense", {x}, {{"units", weight.shape()[0]}, {"bias", static_cast<bool>(bias)}},
                    bias ? Terms{weight, bias} : Terms{weight})[0];
}

Term swap_last_axes(Term x) {
  if (x.rank() < 2) return x;
  Integers axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.back(), axes[axes.size() - 2]);
  return transpose(x, axes);
}

Terms gemm(const NodeImport& node) {
  const Term x = node.flag("transA") ? swap_last_axes(node.input(0)) : node.input(0);
  const Term weight = node.flag("transB") ? node.weight(1) : swap_last_axes(node.weight(1));
  const double alpha = node.number("alpha", 1);
  const double beta = node.number("beta", 1);
  if (!node.optional_input(2) || beta == 0) return {linear(x, weight, {}) * alpha};
  const Shape c = node.input(2).shape();
  const int64_t units = weight.shape()[0];
  if (alpha == 1 && beta == 1 && is_known(units)) {
    if (c == Shape{units}) return {linear(x, weight, node.weight(2))};
    if (c == Shape{1, units}) return {linear(x, weight, squeeze(node.weight(2), 0))};
  }
  return {linear(x, weight, {}) * alpha + node.input(2) * beta};
}

Terms matmul(const NodeImport& node) { return {emit("matmul", {node.input(0), node.weight(1)})}; }

// ---- Windows

constexpr auto kAutoPads =
    std::to_array<std::string_view>({"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});

void check_window(const NodeView& node, Features& lacking) {
  if (const size_t axes = node.integers("kernel_shape").size(); axes > 2) {
    lacking.push_back(concat(axes, " spatial axes"));
  }
  if (const std::string_view mode = node.text("auto_pad", "NOTSET");
      std::ranges::count(kAutoPads, mode) == 0) {
    lacking.push_back(concat("auto_pad ", quote(mode)));
  }
}

int spatial_axes(Term x) {
  if (x.rank() < 3) fail(Code::format, "its input of shape ", x.shape(), " has no spatial axes");
  if (x.rank() > 4) unsupported(x.rank() - 2, " spatial axes");
  return x.rank() - 2;
}

Attributes window_settings(const NodeImport& node, int axes) {
  Attributes settings{{"stride", node.integers("strides", {1})},
                      {"dilation", node.integers("dilations", {1})}};
  const std::string_view mode = node.text("auto_pad", "NOTSET");
  if (mode.starts_with("SAME")) {
    settings.set("padding", mode == "SAME_UPPER" ? "same" : "same_lower");
  } else if (const Integers pads = node.integers("pads"); mode != "VALID" && !pads.empty()) {
    if (std::ssize(pads) != int64_t{2} * axes)
      fail(Code::format, "'pads' must have two numbers for each axis");
    // ONNX lists all the starts and then all the ends.
    settings.set("padding", axes == 1 ? pads : Integers{pads[0], pads[2], pads[1], pads[3]});
  }
  return settings;
}

Terms convolution(const NodeImport& node) {
  const Term x = node.input(0);
  const int axes = spatial_axes(x);
  const Term weight = node.weight(1);
  const Term bias = node.has_input(2) ? node.weight(2) : Term();
  Attributes settings = window_settings(node, axes);
  settings.set("groups", node.integer("group", 1));
  const Shape filters = weight.shape();
  if (!is_fixed(weight) || filters.rank() != x.rank() || !is_known(x.shape()[1])) {
    return {emit("convolve", {x, weight, bias}, settings)};
  }
  settings.set("out_channels", filters[0]);
  settings.set("kernel_size", Integers(filters.begin() + 2, filters.end()));
  settings.set("bias", static_cast<bool>(bias));
  return emit_layer(concat("conv", axes, "d"), {x}, settings,
                    bias ? Terms{weight, bias} : Terms{weight});
}

Attributes pool_settings(const NodeImport& node) {
  Attributes settings = window_settings(node, spatial_axes(node.input(0)));
  settings.set("kernel_size", node.at("kernel_shape").integers());
  settings.set("ceil_mode", node.flag("ceil_mode") && !settings.has_text("padding"));
  return settings;
}

Terms max_pool(const NodeImport& node) {
  const Term x = node.input(0);
  const Term floats = x.dtype() == DType::uint8 ? cast(x, DType::float32) : x;
  return {cast(emit(concat("max_pool", spatial_axes(x), "d"), {floats}, pool_settings(node)),
               x.dtype())};
}

void check_max_pool(const NodeView& node, Features& lacking) {
  check_window(node, lacking);
  if (node.wants_output(1)) lacking.emplace_back("the output 'Indices'");
}

Terms average_pool(const NodeImport& node) {
  const Term x = node.input(0);
  Attributes settings = pool_settings(node);
  settings.set("count_include_pad", node.flag("count_include_pad"));
  return {emit(concat("avg_pool", spatial_axes(x), "d"), {x}, settings)};
}

Rule global_pool(std::string_view onnx_op, std::string_view op) {
  return {onnx_op, {}, [op](const NodeImport& node) -> Terms {
            const Term x = node.input(0);
            Integers shape{0, 0};
            shape.resize(std::max(x.rank(), 2), 1);
            const Term pooled = emit(op, {x.rank() > 4 ? flatten(x, 3, -1) : x});
            return {emit("reshape", {pooled}, {{"shape", shape}})};
          }};
}

// ---- Dropout, which acts once the model is trained further

Terms dropout(const NodeImport& node) {
  const Term x = node.input(0);
  const double p = node.has_input(1) ? node.fixed_number(1, "ratio") : node.number("ratio", 0.5);
  if (node.has_input(2) && node.fixed_number(2, "training_mode") != 0 && p != 0) {
    unsupported("training_mode");
  }
  Term mask;
  if (node.wants_output(1)) {
    const Term kept = node.opset() < 10 ? x.scalar(1) : cast(x.scalar(1), DType::boolean);
    mask = emit("broadcast_to", {kept, extents(x, 0, x.rank())});
  }
  return {emit("dropout", {x}, {{"p", p}}), mask};
}

}  // namespace

void add_layer_rules(Rules& rules) {
  const auto window = [](std::vector<std::string_view> attributes) {
    attributes.insert(attributes.end(),
                      {"auto_pad", "dilations", "kernel_shape", "pads", "strides"});
    return attributes;
  };
  rules.insert(
      rules.end(),
      {{"Gemm", {"alpha", "beta", "transA", "transB"}, gemm},
       {"MatMul", {}, matmul},
       {"Conv", window({"group"}), convolution, check_window},
       {"MaxPool", window({"ceil_mode", "storage_order"}), max_pool, check_max_pool},
       {"AveragePool", window({"ceil_mode", "count_include_pad"}), average_pool, check_window},
       global_pool("GlobalAveragePool", "global_avg_pool"),
       global_pool("GlobalMaxPool", "global_max_pool"),
       {"Dropout", {"ratio", "seed"}, dropout}});
}

}  // namespace hr::onnx
