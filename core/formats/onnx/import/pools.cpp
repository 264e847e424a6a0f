// Pools, with a window and global.
#include <algorithm>

#include "formats/onnx/import/windows.hpp"

namespace hr::onnx {
namespace {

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
            return {emit("reshape", {emit(op, {x})}, {{"shape", shape}})};
          }};
}

}  // namespace

void add_pool_rules(Rules& rules) {
  rules.insert(
      rules.end(),
      {{"MaxPool", with_window({"ceil_mode", "storage_order"}), max_pool, check_max_pool},
       {"AveragePool", with_window({"ceil_mode", "count_include_pad"}), average_pool, check_window},
       global_pool("GlobalAveragePool", "global_avg_pool"),
       global_pool("GlobalMaxPool", "global_max_pool")});
}

}  // namespace hr::onnx
