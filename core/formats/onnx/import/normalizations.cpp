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

// Exporters store equal tensors once, so a new layer's statistics may be its weight and bias too.
Term statistic(const NodeImport& node, size_t input, Term value) {
  return {node.builder(), node.builder().add_parameter(node.message().inputs[input], value.id())};
}

// One number for each entry of axis 1, in a shape that broadcasts with x.
Term by_channel(Term values, Term x) {
  while (values.rank() < x.rank() - 1) values = unsqueeze(values, -1);
  return values;
}

// ONNX's arithmetic, for a node that cannot be a layer.
Terms spelled_batch_norm(const NodeImport& node, bool training) {
  const Term x = node.input(0);
  Term mean = node.input(kMean);
  Term variance = node.input(kVariance);
  Terms outputs(3);
  if (training) {
    Integers axes{0};
    for (int axis = 1 + mean.rank(); axis < x.rank(); ++axis) axes.push_back(axis);
    const double momentum = node.number("momentum", 0.9);
    mean = emit("mean", {x}, {{"axis", axes}});
    const Term deviations = x - by_channel(mean, x);
    variance = emit("mean", {deviations * deviations}, {{"axis", axes}});
    outputs[1] = node.input(kMean) * momentum + mean * (1 - momentum);
    outputs[2] = node.input(kVariance) * momentum + variance * (1 - momentum);
  }
  const Term scale = node.weight(kScale) / emit("sqrt", {variance + epsilon(node)});
  const Term scaled = (x - by_channel(mean, x)) * by_channel(scale, x);
  outputs[0] = scaled + by_channel(node.weight(kBias), x);
  return outputs;
}

// A layer needs stored statistics, and gives nothing but its result. Whether it uses the batch's
// statistics is up to the call, whichever mode the file was exported in.
Terms batch_norm(const NodeImport& node) {
  const Term x = node.input(0);
  const bool training =
      node.flag("training_mode") || (node.opset() < 14 && node.message().outputs.size() > 1);
  const auto is_stored = [&](int input) {
    return is_fixed(node.input(input)) && !node.wants_output(input - kMean + 1);
  };
  if (!is_stored(kMean) || !is_stored(kVariance) || !node.input(kScale).shape().known() ||
      !node.input(kBias).shape().known()) {
    return spelled_batch_norm(node, training);
  }
  Terms parameters;
  for (const int input : {kScale, kBias, kMean, kVariance}) {
    Term value = node.weight(input);
    if (value.rank() != 1) value = flatten(value, 0, -1);
    parameters.push_back(input < kMean ? value : statistic(node, input, value));
  }
  Term images = x;
  if (!node.flag("spatial", true) && node.input(kScale).rank() > 1) {
    images = flatten(x, 1, -1);  // Each element has statistics of its own.
  } else if (x.rank() > 5) {
    images = flatten(x, 4, -1);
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
Term standardized(const NodeImport& node, Term x, int axis, std::string_view op = "layer_norm") {
  const Attributes settings{{"eps", epsilon(node)}, {"elementwise_affine", 0}};
  if (axis == x.rank() - 1) return emit(op, {x}, settings);
  return shaped_like(emit(op, {flatten(x, axis, -1)}, settings), x);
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
  if (axis != x.rank() - 1 || each.rank() != 1 || each[0] <= 1) {
    return {standardized(node, x, axis, "rms_norm") * scale};
  }
  return emit_layer("rms_norm", {with_extent(x, axis, each[0])}, {{"eps", epsilon(node)}}, {scale});
}

// `scale` and `bias` have a number for each channel.
Term with_channel_weights(std::string_view op, Term x, Attributes settings, Term scale, Term bias) {
  require_channels(x);
  const bool affine = scale.rank() == 1 && scale.shape().known() && bias.shape() == scale.shape();
  settings.set("affine", affine);
  if (!affine) return emit(op, {x}, settings) * by_channel(scale, x) + by_channel(bias, x);
  return emit_layer(op, {with_extent(x, 1, scale.shape()[0])}, settings, {scale, bias})[0];
}

Terms instance_norm(const NodeImport& node) {
  const Term scale = node.weight(kScale);
  return {with_channel_weights("instance_norm", node.input(0), {{"eps", epsilon(node)}}, scale,
                               node.weight(kBias))};
}

Terms group_norm(const NodeImport& node) {
  const Term x = node.input(0);
  const int64_t groups = node.at("num_groups").integer();
  require_channels(x);
  // Before opset 21, the channels of a group share their weights.
  const auto weights = [&](int input) {
    const Term given = node.weight(input);
    if (node.opset() >= 21) return given;
    const Term size = extent(x, 1) / x.integers({groups});
    return flatten(emit("broadcast_to", {unsqueeze(given, -1), size}), 0, -1);
  };
  const Term scale = weights(kScale);
  return {with_channel_weights("group_norm", x, {{"num_groups", groups}, {"eps", epsilon(node)}},
                               scale, weights(kBias))};
}

// A norm of 0 divides by 1, and its root passes no gradient.
Terms lp_norm(const NodeImport& node) {
  const Term x = node.input(0);
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) fail(Code::format, "'p' must be 1 or 2, not ", p);
  const Term sum = emit("sum", {p == 1 ? emit("abs", {x}) : x * x},
                        {{"axis", node.axis(-1, x.rank())}, {"keepdims", 1}});
  const Term nonzero = emit("where", {emit("equal", {sum, sum.scalar(0)}), sum.scalar(1), sum});
  return {x / (p == 1 ? nonzero : emit("sqrt", {nonzero}))};
}

Terms mean_variance_norm(const NodeImport& node) {
  const Integers axes = node.integers("axes", {0, 2, 3});
  Attributes over{{"keepdims", 1}};
  if (!axes.empty()) over.set("axis", axes);
  const Term deviations = node.input(0) - emit("mean", {node.input(0)}, over);
  const Term variance = emit("relu", {emit("mean", {deviations * deviations}, over)});
  return {deviations / (emit("sqrt", {variance}) + node.number("epsilon", 1e-9))};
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
  rules.insert(
      rules.end(),
      {{"BatchNormalization", {"epsilon", "momentum", "spatial", "training_mode"}, batch_norm},
       {"GroupNormalization", {"epsilon", "num_groups", "stash_type"}, group_norm},
       {"InstanceNormalization", {"epsilon"}, instance_norm},
       {"LayerNormalization", {"axis", "epsilon", "stash_type"}, layer_norm},
       {"LpNormalization", {"axis", "p"}, lp_norm},
       {"MeanVarianceNormalization", {"axes", "epsilon"}, mean_variance_norm},
       {"RMSNormalization", {"axis", "epsilon", "stash_type"}, rms_norm},
       {"LRN", {"alpha", "beta", "bias", "size"}, response_norm}});
}

}  // namespace hr::onnx
