// Pools, with a window and global.
#include <algorithm>
#include <numeric>

#include "formats/onnx/import/windows.hpp"
#include "graph/extents.hpp"
#include "graph/ops/windows.hpp"

namespace hr::onnx {
namespace {

Attributes pool_settings(const NodeImport& node) {
  Attributes settings = window_settings(node, spatial_axes(node.input(0)));
  settings.set("kernel_size", node.at("kernel_shape").integers());
  settings.set("ceil_mode", node.flag("ceil_mode") && !settings.has_text("padding"));
  return settings;
}

// The same place in a channel of x, with its first axis counted fastest.
Term in_column_order(Term index, Term x) {
  Term result = index.scalar(0);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const Term side = extent(x, axis);
    const Term rest = index / side;
    result = result * side + (index - rest * side);
    index = rest;
  }
  return result;
}

// ONNX's indices count through the channels and the batch too.
Term max_indices(const NodeImport& node, Term x) {
  Term index = emit("max_pool_indices", {x}, pool_settings(node));
  if (node.flag("storage_order")) index = in_column_order(index, x);
  Term start = positions(x, 0) * extent(x, 1) + positions(x, 1);
  for (int axis = 2; axis < x.rank(); ++axis) start = start * extent(x, axis);
  return start + index;
}

Terms max_pool(const NodeImport& node) {
  const Term x = node.input(0);
  // int8 is held as int32.
  const Term floats =
      x.dtype() == DType::uint8 || x.dtype() == DType::int32 ? cast(x, DType::float32) : x;
  const Term indices = node.wants_output(1) ? max_indices(node, floats) : Term();
  const Term y = emit(concat("max_pool", spatial_axes(x), "d"), {floats}, pool_settings(node));
  return {cast(y, x.dtype()), indices};
}

// The shape of the least input from which a pool without dilation makes x.
Term unpooled_shape(const NodeImport& node, Term x) {
  const Integers kernel = node.at("kernel_shape").integers();
  const size_t axes = kernel.size();
  const Integers strides = node.integers("strides", Integers(axes, 1));
  const Integers pads = node.integers("pads", Integers(2 * axes));
  if (std::ssize(kernel) + 2 != x.rank() || strides.size() != axes || pads.size() != 2 * axes) {
    fail(Code::format, "its attributes do not fit the axes of its input, of shape ", x.shape());
  }
  for (const Integers& settings : {kernel, strides, pads}) {
    const auto is_wild = [](int64_t number) { return number < 0 || number > INT32_MAX; };
    if (std::ranges::any_of(settings, is_wild)) fail(Code::format, "an attribute is out of range");
  }
  Integers last(axes);  // The part of the last window that is not padding.
  for (size_t axis = 0; axis < axes; ++axis)
    last[axis] = kernel[axis] - pads[axis] - pads[axes + axis];
  return concatenate(
      {extents(x, 0, 2), (extents(x, 2, x.rank()) - 1) * x.integers(strides) + x.integers(last)});
}

Terms max_unpool(const NodeImport& node) {
  const Term x = node.input(0);
  const Term indices = node.input(1);
  if (x.rank() < 3 || !unify(x.shape(), indices.shape())) {
    fail(Code::format, "its input of shape ", x.shape(),
         " must have spatial axes, and the shape of its indices");
  }
  const Term shape =
      node.has_input(2) ? node.shape_input(2, "output_shape") : unpooled_shape(node, x);
  const Term zeros = emit("broadcast_to", {x.scalar(0), shape});
  const Term y =
      emit("scatter", {flatten(zeros, 0, -1), flatten(indices, 0, -1), flatten(x, 0, -1)},
           {{"axis", 0}});
  return {reshape(y, shape)};
}

Terms average_pool(const NodeImport& node) {
  const Term x = node.input(0);
  Attributes settings = pool_settings(node);
  settings.set("count_include_pad", node.flag("count_include_pad"));
  return {emit(concat("avg_pool", spatial_axes(x), "d"), {x}, settings)};
}

// A mean that counts the padding, times the size of the window. What `ceil_mode` reaches beyond the
// padding would not count, so zeros take its place.
Term window_sums(const NodeImport& node, Term x) {
  const int axes = spatial_axes(x);
  const std::string pool = concat("avg_pool", axes, "d");
  Attributes settings = pool_settings(node);
  double taps = 1;
  for (const int64_t side : ops::per_axis(settings, "kernel_size", axes))
    taps *= static_cast<double>(side);
  const Term means = emit(pool, {x}, settings);
  if (!settings.flag("ceil_mode")) return means * taps;
  Integers overhang;
  for (const int64_t stride : ops::per_axis(settings, "stride", axes))
    overhang.insert(overhang.end(), {0, stride - 1});
  settings.set("ceil_mode", false);
  Term whole = emit(pool, {emit("pad", {x}, {{"padding", overhang}})}, settings);
  for (int axis = 2; axis < x.rank(); ++axis)
    whole = slice(whole, axis, x.integers({0}), extent(means, axis));
  return whole * taps;
}

// Its gradient is 0 where all of a window is.
Terms pooled_norm(const NodeImport& node, FunctionRef<Term(Term)> sum) {
  const auto p = static_cast<double>(node.integer("p", 2));
  if (p < 1) fail(Code::format, "'p' must be at least 1, not ", p);
  const Term x = node.input(0);
  const Term total = sum(p == 2 ? x * x : emit("pow", {emit("abs", {x}), x.scalar(p)}));
  const Term guarded = emit("relu", {total});
  return {p == 2 ? emit("sqrt", {guarded}) : emit("pow", {guarded, x.scalar(1 / p)})};
}

Terms lp_pool(const NodeImport& node) {
  return pooled_norm(node, [&](Term x) { return window_sums(node, x); });
}

Terms global_lp_pool(const NodeImport& node) {
  return pooled_norm(node, [](Term x) {
    Integers axes(std::max(x.rank() - 2, 1));
    std::iota(axes.begin(), axes.end(), 2);
    return emit("sum", {x}, {{"axis", axes}, {"keepdims", true}});
  });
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
      {{"MaxPool", with_window({"ceil_mode", "storage_order"}), max_pool, check_window},
       {"MaxUnpool", {"kernel_shape", "pads", "strides"}, max_unpool},
       {"LpPool", with_window({"ceil_mode", "p"}), lp_pool, check_window},
       {"GlobalLpPool", {"p"}, global_lp_pool},
       {"AveragePool", with_window({"ceil_mode", "count_include_pad"}), average_pool, check_window},
       global_pool("GlobalAveragePool", "global_avg_pool"),
       global_pool("GlobalMaxPool", "global_max_pool")});
}

}  // namespace hr::onnx
