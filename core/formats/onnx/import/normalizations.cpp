#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {
namespace {

constexpr int kScale = 1, kBias = 2, kMean = 3, kVariance = 4;

double epsilon(const NodeImport& node) { return node.number("epsilon", 1e-5); }

Term shaped_like(Term y, Term x) { return reshape(y, extents(x, 0, x.rank())); }

void require_channels(Term x) {
  if (x.rank() < 2) fail(Code::format, "its input of shape ", x.shape(), " has no channels");
}

// ---- Batch normalization

void check_batch_norm(const NodeView& node, Features& lacking) {
  const bool gives_statistics = node.opset() < 14 && node.message().outputs.size() > 1;
  if (node.flag("training_mode") || gives_statistics) lacking.emplace_back("training_mode");
}

// Exporters store equal tensors once, so a new layer's statistics may be its weight and bias too.
Term statistic(const NodeImport& node, size_t input, Term value) {
  if (!is_fixed(value)) return value;
  return {node.builder(), node.builder().add_parameter(node.message().inputs[input], value.id())};
}

Terms batch_norm(const NodeImport& node) {
  const Term x = node.input(0);
  Terms parameters;
  for (const int input : {kScale, kBias, kMean, kVariance}) {
    Term value = node.weight(input);
    if (value.rank() != 1) value = flatten(value, 0, -1);
    parameters.push_back(input < kMean ? value : statistic(node, input, value));
  }
  Term images = x;
  if (!node.flag("spatial", true) && node.input(kScale).rank() > 1) {
    images = flatten(x, 1, -1);  // Each element has statistics of its own.
  } else if (x.rank() > 4) {
    images = flatten(x, 3, -1);
  } else if (x.rank() == 1) {
    images = unsqueeze(x, 1);
  }
  require_channels(images);
  const Term y = emit_layer(
      "batch_norm", {with_extent(images, 1, parameters[0].shape()[0])},
      {{"eps", epsilon(node)}, {"momentum", 1 - node.number("momentum", 0.9)}}, parameters)[0];
  return {y.rank() == x.rank() ? y : shaped_like(y, x)};
}

// ---- Those that take their statistics from each sample

// Over all the axes from `axis` on.
Term standardized(const NodeImport& node, Term x, int axis) {
  const Attributes settings{{"eps", epsilon(node)}, {"elementwise_affine", 0}};
  if (axis == x.rank() - 1) return emit("layer_norm", {x}, settings);
  return shaped_like(emit("layer_norm", {flatten(x, axis, -1)}, settings), x);
}

Term mean_from(int first, Term x) {
  Integers axes;
  for (int axis = first; axis < x.rank(); ++axis) axes.push_back(axis);
  return emit("mean", {x}, {{"axis", axes}, {"keepdims", 1}});
}

Term root_mean_square(const NodeImport& node, Term x, int axis) {
  return emit("sqrt", {mean_from(axis, x * x) + epsilon(node)});
}

Terms layer_norm(const NodeImport& node) {
  const Term x = node.input(0);
  const int axis = node.axis(-1, x.rank());
  Terms outputs(3);
  if (node.wants_output(1) || node.wants_output(2)) {
    outputs[1] = mean_from(axis, x);
    outputs[2] = x.scalar(1) / root_mean_square(node, x - outputs[1], axis);
  }
  const Term scale = node.weight(kScale);
  const Term bias = node.has_input(kBias) ? node.weight(kBias) : Term();
  const Shape each = scale.shape();
  if (axis == x.rank() - 1 && each.rank() == 1 && each[0] > 1 && (!bias || bias.shape() == each)) {
    outputs[0] = emit_layer("layer_norm", {with_extent(x, axis, each[0])},
                            {{"eps", epsilon(node)}, {"bias", static_cast<bool>(bias)}},
                            bias ? Terms{scale, bias} : Terms{scale})[0];
  } else {
    const Term scaled = standardized(node, x, axis) * scale;
    outputs[0] = bias ? scaled + bias : scaled;
  }
  return outputs;
}

Terms rms_norm(const NodeImport& node) {
  const Term x = node.input(0);
  const int axis = node.axis(-1, x.rank());
  const Term scale = node.weight(kScale);
  const Shape each = scale.shape();
  if (axis != x.rank() - 1 || each.rank() != 1 || each[0] <= 1)
    return {x / root_mean_square(node, x, axis) * scale};
  return emit_layer("rms_norm", {with_extent(x, axis, each[0])}, {{"eps", epsilon(node)}}, {scale});
}

// With a scale and a bias for each entry of axis 1.
Term scaled_by_channel(const NodeImport& node, Term y) {
  Integers shape(y.rank() - 1, 1);
  shape[0] = -1;
  const auto column = [&](int input) { return reshape(node.weight(input), y.integers(shape)); };
  const Term scaled = y * column(kScale);
  return scaled + column(kBias);
}

Terms instance_norm(const NodeImport& node) {
  require_channels(node.input(0));
  return {scaled_by_channel(node, standardized(node, node.input(0), 2))};
}

Terms group_norm(const NodeImport& node) {
  const Term x = node.input(0);
  const Integers shape{0, node.at("num_groups").integer(), -1};
  require_channels(x);
  const Term groups = standardized(node, emit("reshape", {x}, {{"shape", shape}}), 2);
  if (node.opset() < 21) return {shaped_like(scaled_by_channel(node, groups), x)};
  return {scaled_by_channel(node, shaped_like(groups, x))};
}

Terms response_norm(const NodeImport& node) {
  const Term x = node.input(0);
  const int64_t size = node.at("size").integer();
  Attributes settings{{"size", size},
                      {"alpha", node.number("alpha", 1e-4)},
                      {"beta", node.number("beta", 0.75)},
                      {"k", node.number("bias", 1)}};
  if (size > 0 && size % 2 == 0) settings.set("before", size / 2 - 1);
  if (x.rank() <= 4) return {emit("local_response_norm", {x}, settings)};
  return {shaped_like(emit("local_response_norm", {flatten(x, 3, -1)}, settings), x)};
}

}  // namespace

void add_normalization_rules(Rules& rules) {
  rules.insert(rules.end(),
               {{"BatchNormalization",
                 {"epsilon", "momentum", "spatial", "training_mode"},
                 batch_norm,
                 check_batch_norm},
                {"GroupNormalization", {"epsilon", "num_groups", "stash_type"}, group_norm},
                {"InstanceNormalization", {"epsilon"}, instance_norm},
                {"LayerNormalization", {"axis", "epsilon", "stash_type"}, layer_norm},
                {"RMSNormalization", {"axis", "epsilon", "stash_type"}, rms_norm},
                {"LRN", {"alpha", "beta", "bias", "size"}, response_norm}});
}

}  // namespace hr::onnx
