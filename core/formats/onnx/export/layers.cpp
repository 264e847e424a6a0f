// Products, convolutions, pools and normalizations.
#include <algorithm>
#include <cmath>
#include <numeric>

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

// The geometry of a convolution or a pool. ONNX Runtime pads some windows wrongly, or refuses to,
// if they are dilated or leave gaps. For those a Pad node does it.
class Windows {
 public:
  Windows(NodeExport& op, const Shape& kernel, bool is_pool)
      : op_(op), axes_(ops::window_axes(op.attributes(), sides_of(op), kernel)) {
    const Attributes& attributes = op.attributes();
    const std::string padding = attributes.has_text("padding") ? attributes.text("padding") : "";
    for (const WindowAxis& axis : axes_) {
      if (padding.starts_with("same") && !is_known(axis.input) && axis.stride > 1) same_ = padding;
      pads_first_ |= is_pool && std::max(axis.before, axis.after) >= axis.kernel;
    }
    const auto leaves_gaps = [](const WindowAxis& axis) { return axis.kernel < axis.stride; };
    pads_first_ |= !same_.empty() && (dilated() || std::ranges::any_of(axes_, leaves_gaps));
    ceil_mode_ = is_pool && attributes.flag("ceil_mode") && !padding.starts_with("same");
    // The first opset that drops a window which begins in the padding.
    if (ceil_mode_) op.state().document.require_opset(22);
  }

  bool dilated() const { return std::ranges::max(each(&WindowAxis::dilation)) > 1; }
  bool pads_first() const { return pads_first_; }

  Settings settings(Settings all = {}) const {
    all.push_back({"kernel_shape", each(&WindowAxis::kernel)});
    all.push_back({"strides", each(&WindowAxis::stride)});
    if (dilated()) all.push_back({"dilations", each(&WindowAxis::dilation)});
    if (ceil_mode_) all.push_back({"ceil_mode", 1});
    if (pads_first_) return all;
    if (same_.empty()) {
      all.push_back({"pads", each(&WindowAxis::after, each(&WindowAxis::before))});
    } else {
      all.push_back({"auto_pad", same_ == "same" ? "SAME_UPPER" : "SAME_LOWER"});
    }
    return all;
  }

  // What the op reads in place of x.
  Ref padded(Ref x, double filler, DType dtype = DType::float32) const {
    if (!pads_first_) return x;
    const Ref pads = same_.empty()
                         ? op_.integers(each(&WindowAxis::after, each(&WindowAxis::before)))
                         : same_pads();
    return op_.add("Pad", {x, pads, op_.scalar(filler, dtype), spatial_axes()});
  }

  // Without a last window that begins in what `padded` has added.
  Ref trimmed(Ref y) const {
    if (!pads_first_ || !ceil_mode_) return y;
    Integers extra;
    for (const WindowAxis& axis : axes_) extra.push_back(axis.before + axis.stride - 1);
    const Ref counts = op_.add("Div", {op_.add("Add", {sides(), op_.integers(extra)}), strides()});
    return op_.add("Slice", {y, op_.integers(Integers(axes_.size())), counts, spatial_axes()});
  }

 private:
  Integers each(int64_t WindowAxis::* member, Integers values = {}) const {
    for (const WindowAxis& axis : axes_) values.push_back(axis.*member);
    return values;
  }

  Ref spatial_axes() const {
    Integers axes(axes_.size());
    std::iota(axes.begin(), axes.end(), 2);
    return op_.integers(axes);
  }
  Ref sides() const { return op_.add("Shape", {op_.input(kX)}, {{"start", 2}}); }
  Ref strides() const { return op_.integers(each(&WindowAxis::stride)); }

  // Enough for the last window, which begins at the last multiple of the stride.
  Ref same_pads() const {
    Integers spans;
    for (const WindowAxis& axis : axes_) spans.push_back((axis.kernel - 1) * axis.dilation);
    const Ref covered = op_.add("Mod", {op_.add("Sub", {sides(), op_.integers({1})}), strides()});
    const Ref total =
        op_.add("Max", {op_.add("Sub", {op_.integers(spans), covered}), op_.integers({0})});
    const Ref less = op_.add("Div", {total, op_.integers({2})});
    const Ref more = op_.add("Sub", {total, less});
    return op_.concat(same_ == "same" ? Refs{less, more} : Refs{more, less}, 0);
  }

  NodeExport& op_;
  ops::WindowAxes axes_;
  std::string same_;  // The padding's name, if its amount depends on the call.
  bool pads_first_ = false;
  bool ceil_mode_ = false;
};

Refs convolution(NodeExport& op) {
  const Windows windows(op, op.shape(kWeight).axes(2, op.rank(kWeight)), false);
  const Refs inputs{windows.padded(op.input(kX), 0), op.input(kWeight), op.input(kBias)};
  const Settings settings = windows.settings({{"group", op.attributes().integer("groups")}});
  return {op.activated(op.add_main("Conv", inputs, settings).front())};
}

Refs transposed_convolution(NodeExport& op) {
  const Shape kernel = op.shape(kWeight).axes(2, op.rank(kWeight));
  const Attributes plain = ops::with_plain_padding(op.attributes(), kernel);
  const auto listed = [](const Shape& shape) { return Integers(shape.begin(), shape.end()); };
  const auto each = [&](std::string_view name) {
    return listed(ops::per_axis(plain, name, kernel.rank()));
  };
  const Integers strides = each("stride");
  const Integers& pairs = plain.integers("padding");
  Integers pads(pairs.size());  // All the starts, and then all the ends.
  for (size_t index = 0; index < pairs.size(); ++index) {
    pads[index / 2 + index % 2 * kernel.rank()] = pairs[index];
  }
  // ONNX Runtime refuses an output padding of a whole stride, which one more input of 0 also gives.
  Integers extras = plain.integers("output_padding");
  Integers zeros(op.rank(kX) + 2);
  for (size_t axis = 0; axis < extras.size(); ++axis) {
    zeros.push_back(extras[axis] / strides[axis]);
    extras[axis] %= strides[axis];
  }
  Ref x = op.input(kX);
  if (std::ranges::max(zeros) > 0) x = op.add("Pad", {x, op.integers(zeros)});
  const Settings settings{{"group", plain.integer("groups")},
                          {"kernel_shape", listed(kernel)},
                          {"strides", strides},
                          {"dilations", each("dilation")},
                          {"pads", pads},
                          {"output_padding", extras}};
  const Refs inputs{x, op.input(kWeight), op.input(kBias)};
  return {op.activated(op.add_main("ConvTranspose", inputs, settings).front())};
}

Windows pool_windows(NodeExport& op) {
  return {op, ops::per_axis(op.attributes(), "kernel_size", op.rank(kX) - 2), true};
}

Refs max_pool(NodeExport& op) {
  const Windows windows = pool_windows(op);
  const Ref x = windows.padded(op.input(kX), -HUGE_VAL);
  return {windows.trimmed(op.add_main("MaxPool", {x}, windows.settings()).front())};
}

// ONNX counts through the whole of what it pools, which includes what a Pad node has added.
Refs max_pool_indices(NodeExport& op) {
  const Windows windows = pool_windows(op);
  const Ref x = windows.padded(op.input(kX), -HUGE_VAL);
  const Ref found = windows.trimmed(op.add_main("MaxPool", {x}, windows.settings(), 2).back());
  const auto sides = [&](Ref images) { return op.add("Shape", {images}, {{"start", 2}}); };
  const auto area = [&](Ref images) {
    return op.add("ReduceProd", {sides(images)}, {{"keepdims", 0}});
  };
  const Ref indices = op.add("Mod", {found, area(x)});
  if (!windows.pads_first()) return {indices};
  const Ref numbers = op.add("Reshape", {op.count_to(area(op.input(kX))), sides(op.input(kX))});
  const Ref table = windows.padded(op.unsqueeze(numbers, {0, 1}), -1, DType::int64);
  return {op.add("Gather", {op.reshape(table, {-1}), indices})};
}

Refs average_pool(NodeExport& op) {
  const Windows windows = pool_windows(op);
  if (windows.dilated()) op.state().document.require_opset(19);
  const bool counts_padding = op.attributes().flag("count_include_pad");
  const Settings settings = windows.settings({{"count_include_pad", counts_padding}});
  Ref y = op.add_main("AveragePool", {windows.padded(op.input(kX), 0)}, settings).front();
  if (windows.pads_first() && !counts_padding) {
    const Ref ones = op.add("Expand", {op.scalar(1), op.add("Shape", {op.input(kX)})});
    y = op.add("Div", {y, op.add("AveragePool", {windows.padded(ones, 0)}, settings)});
  }
  return {windows.trimmed(y)};
}

// For each of equal parts of one side, the mean of the pixels that overlap it. They are gathered,
// because a product with a matrix of weights would spread an infinity to all the parts, as NaN.
Ref average_parts(NodeExport& op, Ref x, int axis, int64_t parts) {
  const auto integer = [&](int64_t value) {
    return op.scalar(static_cast<double>(value), DType::int64);
  };
  const Ref side = op.extent(op.input(kX), axis);
  // Each is (parts, 1), and `pixels` is (parts, the most pixels in a part).
  const Ref edges = op.unsqueeze(op.add("Mul", {op.count_to(integer(parts)), side}), {1});
  const Ref starts = op.add("Div", {edges, integer(parts)});
  const Ref last_edges = op.add("Sub", {op.add("Add", {edges, side}), integer(1)});
  const Ref lasts = op.add("Div", {last_edges, integer(parts)});
  const Ref most = op.add("Add", {op.add("Div", {side, integer(parts)}), integer(2)});
  const Ref pixels = op.add("Add", {starts, op.count_to(most)});

  Ref inside = op.add("LessOrEqual", {pixels, lasts});
  if (axis == 2) inside = op.unsqueeze(inside, {2});
  const Ref gathered = op.add("Gather", {x, op.add("Min", {pixels, lasts})}, {{"axis", axis}});
  const auto sum = [&](Ref terms, int64_t along) {
    return op.add("ReduceSum", {terms, op.integers({along})}, {{"keepdims", 0}});
  };
  return op.add("Div", {sum(op.add("Where", {inside, gathered, op.scalar(0)}), axis + 1),
                        sum(op.cast(inside, DType::float32), 1)});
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
  return {average_parts(op, average_parts(op, x, 2, outputs[0]), 3, outputs[1])};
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
  table["conv1d"] = table["conv2d"] = table["conv3d"] = table["convolve"] = convolution;
  table["conv_transpose1d"] = table["conv_transpose2d"] = table["conv_transpose3d"] =
      table["convolve_transposed"] = transposed_convolution;
  table["max_pool1d"] = table["max_pool2d"] = table["max_pool3d"] = max_pool;
  table["max_pool_indices"] = max_pool_indices;
  table["avg_pool1d"] = table["avg_pool2d"] = table["avg_pool3d"] = average_pool;
  table["adaptive_avg_pool2d"] = adaptive_pool;
  table["global_avg_pool"] = global_pool("GlobalAveragePool");
  table["global_max_pool"] = global_pool("GlobalMaxPool");
  table["batch_norm"] = batch_norm;
  table["layer_norm"] = layer_norm;
  table["local_response_norm"] = response_norm;
}

}  // namespace hr::onnx
