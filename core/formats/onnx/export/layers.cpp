// Products, convolutions, pools and normalizations.
#include <algorithm>

#include "formats/onnx/export/node_export.hpp"
#include "graph/ops/windows.hpp"

namespace hr::onnx {
namespace {

constexpr int kX = 0, kWeight = 1, kBias = 2;

Refs linear(NodeExport& op) {
  if (op.rank(kX) == 2) {
    return {op.activated(
        op.add_main("Gemm", {op.input(kX), op.input(kWeight), op.input(kBias)}, {{"transB", 1}})
            .front())};
  }
  const Ref y =
      op.add_main("MatMul", {op.input(kX), op.transpose(op.input(kWeight), {1, 0})}).front();
  return {op.activated(op.has(kBias) ? op.add("Add", {y, op.input(kBias)}) : y)};
}

Refs embedding(NodeExport& op) {
  return {op.add("Gather", {op.input(kWeight), op.int64_input(kX)})};
}

// ---- Windows

Shape sides_of(const Operands& op) { return op.shape(kX).axes(2, op.rank(kX)); }

// `dilates` says whether the op has that attribute in every opset.
Settings window_settings(NodeExport& op, const Shape& kernel, bool dilates = true) {
  const Attributes& attributes = op.attributes();
  const Window window = ops::window_of(attributes, sides_of(op), kernel);
  std::vector<WindowAxis> axes{window.height, window.width};
  if (kernel.rank() == 1) axes.erase(axes.begin());
  const auto each = [&](int64_t WindowAxis::* member, Integers values = {}) {
    for (const WindowAxis& axis : axes) values.push_back(axis.*member);
    return values;
  };
  Settings settings{{"kernel_shape", each(&WindowAxis::kernel)},
                    {"strides", each(&WindowAxis::stride)}};
  if (std::ranges::max(each(&WindowAxis::dilation)) > 1) {
    if (!dilates) op.state().document.require_opset(19);
    settings.push_back({"dilations", each(&WindowAxis::dilation)});
  }

  // Numbers are understood more widely than auto_pad, but they may depend on the call.
  const std::string padding = attributes.has_text("padding") ? attributes.text("padding") : "";
  const auto varies = [](const WindowAxis& axis) {
    return !is_known(axis.input) && axis.stride > 1;
  };
  if (padding.starts_with("same") && std::ranges::any_of(axes, varies)) {
    settings.push_back({"auto_pad", padding == "same" ? "SAME_UPPER" : "SAME_LOWER"});
    return settings;
  }
  settings.push_back({"pads", each(&WindowAxis::after, each(&WindowAxis::before))});
  if (attributes.has("ceil_mode") && attributes.flag("ceil_mode")) {
    op.state().document.require_opset(
        22);  // The first that drops a window which begins in the padding.
    settings.push_back({"ceil_mode", 1});
  }
  return settings;
}

Refs convolution(NodeExport& op) {
  Settings settings = window_settings(op, op.shape(kWeight).axes(2, op.rank(kWeight)));
  settings.push_back({"group", op.attributes().integer("groups")});
  return {op.activated(
      op.add_main("Conv", {op.input(kX), op.input(kWeight), op.input(kBias)}, settings).front())};
}

Shape pool_kernel(const Operands& op) {
  return ops::per_axis(op.attributes(), "kernel_size", op.rank(kX) - 2);
}

Refs max_pool(NodeExport& op) {
  return op.add_main("MaxPool", {op.input(kX)}, window_settings(op, pool_kernel(op)));
}

Refs average_pool(NodeExport& op) {
  Settings settings = window_settings(op, pool_kernel(op), false);
  settings.push_back({"count_include_pad", op.attributes().integer("count_include_pad")});
  return op.add_main("AveragePool", {op.input(kX)}, settings);
}

// (outputs, inputs): row o is the mean of the pixels that overlap the o-th of equal parts of a
// side.
Ref averaging_matrix(NodeExport& op, int axis, int64_t outputs) {
  const Ref n = op.extent(op.input(kX), axis);
  const Ref m = op.scalar(static_cast<double>(outputs), DType::int64);
  // Where each begins, on a side that is m * n long.
  const Ref pixels = op.add("Mul", {op.count_to(n), m});
  const Ref parts = op.unsqueeze(op.add("Mul", {op.count_to(m), n}), {1});
  const Ref overlap = op.add("And", {op.add("Less", {pixels, op.add("Add", {parts, n})}),
                                     op.add("Less", {parts, op.add("Add", {pixels, m})})});
  const Ref ones = op.cast(overlap, DType::float32);
  return op.add("Div", {ones, op.add("ReduceSum", {ones, op.integers({1})})});
}

Refs adaptive_pool(NodeExport& op) {
  const Ref x = op.input(kX);
  const Shape sides = sides_of(op);
  const Shape outputs = op.output_shape().axes(2, 4);
  if (outputs == Shape{1, 1}) return op.add_main("GlobalAveragePool", {x});
  if (sides.known() && sides[0] % outputs[0] == 0 && sides[1] % outputs[1] == 0) {
    const Integers kernel{sides[0] / outputs[0], sides[1] / outputs[1]};
    return op.add_main("AveragePool", {x}, {{"kernel_shape", kernel}, {"strides", kernel}});
  }
  const Ref narrow =
      op.add("MatMul", {x, op.transpose(averaging_matrix(op, 3, outputs[1]), {1, 0})});
  return {op.add("MatMul", {averaging_matrix(op, 2, outputs[0]), narrow})};
}

Exporter global_pool(std::string_view onnx_op) {
  return [onnx_op](NodeExport& op) -> Refs {
    return {op.add("Flatten", op.add_main(onnx_op, {op.input(kX)}))};
  };
}

// ---- Normalizations

// As many as x has entries on an axis.
Ref repeated(NodeExport& op, double number, int axis) {
  const Ref count = op.add("Shape", {op.input(kX)}, {{"start", axis}, {"end", axis + 1}});
  return op.add("Expand", {op.scalar(number), count});
}

Refs batch_norm(NodeExport& op) {
  const Attributes& attributes = op.attributes();
  const bool affine = attributes.flag("affine");
  return op.add_main(
      "BatchNormalization",
      {op.input(kX), affine ? op.input(kWeight) : repeated(op, 1, 1),
       affine ? op.input(kBias) : repeated(op, 0, 1), op.input(op.count() - 2),
       op.input(op.count() - 1)},
      {{"epsilon", attributes.number("eps")}, {"momentum", 1 - attributes.number("momentum")}});
}

Refs layer_norm(NodeExport& op) {
  const Ref scale = op.has(kWeight) ? op.input(kWeight) : repeated(op, 1, op.rank(kX) - 1);
  return op.add_main("LayerNormalization", {op.input(kX), scale, op.input(kBias)},
                     {{"epsilon", op.attributes().number("eps")}});
}

Refs response_norm(NodeExport& op) {
  const Attributes& attributes = op.attributes();
  const Ref x = op.input(kX);
  const int64_t size = attributes.integer("size");
  const int64_t before = attributes.has("before") ? attributes.integer("before") : size / 2;
  const int64_t after = size - 1 - before;
  const double alpha = attributes.number("alpha");
  const double beta = attributes.number("beta");
  const double k = attributes.number("k");
  // ONNX Runtime takes no other LRN.
  if (op.rank(kX) == 4 && before == after && alpha > 0 && beta > 0) {
    return op.add_main("LRN", {x}, {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", k}});
  }
  const Ref squares = op.unsqueeze(op.reshape(op.add("Mul", {x, x}), {0, 0, -1}), {1});
  const Ref means = op.add("AveragePool", {squares},
                           {{"kernel_shape", Integers{size, 1}},
                            {"pads", Integers{before, 0, after, 0}},
                            {"count_include_pad", 1}});
  const Ref base = op.add("Add", {op.add("Mul", {means, op.scalar(alpha)}), op.scalar(k)});
  const Ref divisor =
      op.add("Reshape", {op.add("Pow", {base, op.scalar(beta)}), op.add("Shape", {x})});
  return {op.add("Div", {x, divisor})};
}

}  // namespace

void add_layer_exporters(Exporters& table) {
  table["dense"] = table["linear"] = linear;
  table["embedding"] = embedding;
  table["conv1d"] = table["conv2d"] = table["convolve"] = convolution;
  table["max_pool1d"] = table["max_pool2d"] = max_pool;
  table["avg_pool1d"] = table["avg_pool2d"] = average_pool;
  table["adaptive_avg_pool2d"] = adaptive_pool;
  table["global_avg_pool"] = global_pool("GlobalAveragePool");
  table["global_max_pool"] = global_pool("GlobalMaxPool");
  table["batch_norm"] = batch_norm;
  table["layer_norm"] = layer_norm;
  table["local_response_norm"] = response_norm;
}

}  // namespace hr::onnx
