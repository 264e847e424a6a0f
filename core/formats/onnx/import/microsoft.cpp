// The ops that ONNX Runtime's optimizers fuse from standard ones. Each is taken apart again, so it
// has the standard op's checks and parameters, and Headrace's own fusions.
#include <numeric>

#include "formats/onnx/import/activations.hpp"
#include "formats/onnx/import/heads.hpp"

namespace hr::onnx {
namespace {

// ---- Activations

Terms quick_gelu(const NodeImport& node) {
  const Term x = node.input(0);
  return {x * emit("sigmoid", {x * node.number("alpha", 1.702)})};
}

Terms bias_split_gelu(const NodeImport& node) {
  const Term x = input_of_rank(node, 0, {3}) + node.weight(1);
  const Term half = extent(x, 2) / x.integers({2});
  const Term gate = emit("gelu", {slice(x, 2, half, x.integers({INT64_MAX}))});
  return {slice(x, 2, x.integers({0}), half) * gate};
}

// The one that the attribute "activation" names. `settings` are its attributes, in ONNX's order.
Term activated(const NodeView& node, Term x, const std::vector<float>& settings) {
  const std::string_view name = node.text("activation", "");
  const auto setting = [&](size_t index, double absent) {
    return index < settings.size() ? settings[index] : absent;
  };
  if (name.empty()) return x;
  if (name == "LeakyRelu") return emit("leaky_relu", {x}, {{"negative_slope", setting(0, 0.01)}});
  if (name == "Elu") return emit("elu", {x}, {{"alpha", setting(0, 1)}});
  if (name == "Clip" && settings.size() == 2) {
    return emit("clip", {x, x.scalar(settings[0]), x.scalar(settings[1])});
  }
  if (name == "HardSigmoid") {
    return emit("clip", {x * setting(0, 0.2) + setting(1, 0.5), x.scalar(0), x.scalar(1)});
  }
  for (const Op& op : all_ops()) {
    if (op.onnx == name && settings.empty()) return emit(op.name, {x});
  }
  unsupported("the activation ", quote(name));
}

// ---- Products

Terms fused_matmul(const NodeImport& node) {
  const auto operand = [&](Term x, std::string_view batch_flag, std::string_view flag) {
    Integers axes(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
    if (x.rank() < 2) return x;
    if (node.flag(batch_flag)) std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
    if (node.flag(flag)) std::swap(axes.back(), axes[axes.size() - 2]);
    return std::ranges::is_sorted(axes) ? x : transpose(x, axes);
  };
  const Term a = operand(node.input(0), "transBatchA", "transA");
  const Term b = operand(node.weight(1), "transBatchB", "transB");
  return {emit("matmul", {a, b}) * node.number("alpha", 1)};
}

Terms fused_gemm(const NodeImport& node) {
  std::vector<float> settings;
  if (node.find("activation_alpha") != nullptr || node.find("activation_beta") != nullptr) {
    settings.push_back(static_cast<float>(node.number("activation_alpha", 0.2)));
    settings.push_back(static_cast<float>(node.number("activation_beta", 0.5)));
  }
  return {activated(node, as_standard(node, "Gemm", {{0}, {1}, {2}})[0], settings)};
}

Terms fused_convolution(const NodeImport& node) {
  Term y = as_standard(node, "Conv", {{0}, {1}, {2}})[0];
  if (node.has_input(3)) y = y + node.input(3);
  const AttributeMessage* settings = node.find("activation_params");
  return {activated(node, y, settings != nullptr ? settings->numbers() : std::vector<float>())};
}

// ---- Normalizations

// Over the last axis, with the node's inputs `scale` and `shift` as the layer's parameters.
Term normalized(const NodeImport& node, std::string_view op, Term x, size_t scale,
                size_t shift = SIZE_MAX) {
  const Shape shape = input_of_rank(node, scale, {1}).shape();
  if (x.rank() == 0) fail(Code::format, "its input has no axes");
  Attributes settings{{"eps", node.number("epsilon", 1e-12)}};
  Terms parameters{node.weight(scale)};
  if (op == "layer_norm") settings.set("bias", node.has_input(shift));
  if (node.has_input(shift)) parameters.push_back(node.weight(shift));
  if (!is_known(shape[0])) unsupported("a scale whose length is not fixed");
  return emit_layer(op, {with_extent(x, x.rank() - 1, shape[0])}, settings, parameters)[0];
}

Terms skip_layer_norm(const NodeImport& node) {
  const Term sum = plus_bias(node, node.input(0), 4) + node.input(1);
  return {normalized(node, "layer_norm", sum, 2, 3), {}, {}, sum};
}

Terms skip_rms_norm(const NodeImport& node) {
  const Term sum = plus_bias(node, node.input(0), 3) + node.input(1);
  return {normalized(node, "rms_norm", sum, 2), {}, {}, sum};
}

Terms embed_layer_norm(const NodeImport& node) {
  enum : uint8_t {
    kTokens,
    kSegments,
    kTokenTable,
    kPositionTable,
    kSegmentTable,
    kScale,
    kShift,
    kMask,
    kPositions
  };
  const auto rows = [&](int table, Term indices) {
    input_of_rank(node, table, {2});
    return emit("take", {node.weight(table), indices});
  };
  const Term tokens = input_of_rank(node, kTokens, {2});
  Term sum = rows(kTokenTable, tokens);
  sum = sum + rows(kPositionTable, node.has_input(kPositions) ? input_of_rank(node, kPositions, {2})
                                                              : positions(tokens, 1));
  if (node.has_input(kSegments) || node.has_input(kSegmentTable)) {
    sum = sum + rows(kSegmentTable, input_of_rank(node, kSegments, {2}));
  }
  // The lengths are the numbers of ones in the mask, and zeros without a mask.
  const Term mask = node.has_input(kMask) ? input_of_rank(node, kMask, {2}) : tokens * 0;
  const Term ones = cast(arithmetic("equal", mask, mask.scalar(1)), DType::float32);
  const Term lengths = cast(emit("sum", {ones}, {{"axis", 1}}), DType::int32);
  return {normalized(node, "layer_norm", sum, kScale, kShift), lengths, sum};
}

// x has its channels last, unless the node says otherwise.
Term activated_group_norm(const NodeImport& node, Term x) {
  AttributeMessage groups = node.at("groups");
  groups.name = "num_groups";
  const bool last = node.flag("channels_last", true);
  Term y = as_standard(node, "GroupNormalization",
                       {{0, last ? transpose(x, {0, 3, 1, 2}) : x}, {1}, {2}}, {groups})[0];
  if (node.flag("activation")) y = emit("silu", {y});
  return last ? transpose(y, {0, 2, 3, 1}) : y;
}

Terms skip_group_norm(const NodeImport& node) {
  Term skip = input_of_rank(node, 3, {2, 4});
  if (skip.rank() == 2) skip = unsqueeze(unsqueeze(skip, 1), 1);
  const Term sum = plus_bias(node, input_of_rank(node, 0, {4}) + skip, 4);
  return {activated_group_norm(node, sum), sum};
}

void check_skip_group_norm(const NodeView& node, Features& lacking) {
  if (!node.flag("channels_last", true)) lacking.emplace_back("channels first");
}

Terms channels_last_convolution(const NodeImport& node) {
  const auto first = [](Term x) { return transpose(x, {0, 3, 1, 2}); };
  const Term x = first(input_of_rank(node, 0, {4}));
  input_of_rank(node, 1, {4});
  const Term y = as_standard(node, "Conv", {{0, x}, {1, first(node.weight(1))}, {2}})[0];
  return {transpose(y, {0, 2, 3, 1})};
}

Rule simple(std::string_view op, Term (*function)(const NodeImport&)) {
  return {op, {}, [function](const NodeImport& node) -> Terms { return {function(node)}; }};
}

}  // namespace

void add_microsoft_rules(Rules& rules) {
  using Node = const NodeImport&;
  const std::vector<std::string_view> groups = {"activation", "channels_last", "epsilon", "groups"};
  const auto window = [](std::vector<std::string_view> attributes) {
    attributes.insert(attributes.end(),
                      {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"});
    return attributes;
  };
  Rules own = {
      simple("Gelu", [](Node node) { return emit("gelu", {node.input(0)}); }),
      simple("BiasGelu", [](Node node) { return emit("gelu", {node.input(0) + node.weight(1)}); }),
      simple("FastGelu", [](Node node) { return tanh_gelu(plus_bias(node, node.input(0), 1)); }),
      simple("GemmFastGelu",
             [](Node node) { return tanh_gelu(plus_bias(node, fused_matmul(node)[0], 2)); }),
      simple("BiasAdd", [](Node node) { return node.input(0) + node.weight(1) + node.input(2); }),
      {"QuickGelu", {"alpha"}, quick_gelu},
      {"BiasSplitGelu", {}, bias_split_gelu},
      {"FusedMatMul", {"alpha", "transA", "transB", "transBatchA", "transBatchB"}, fused_matmul},
      {"TransposeMatMul", {"alpha", "transA", "transB"}, fused_matmul},
      {"FusedGemm",
       {"activation", "activation_alpha", "activation_beta", "alpha", "beta", "transA", "transB"},
       fused_gemm},
      {"FusedConv", window({"activation", "activation_params"}), fused_convolution},
      {"NhwcConv", window({}), channels_last_convolution},
      {"SkipLayerNormalization", {"epsilon"}, skip_layer_norm},
      {"SkipSimplifiedLayerNormalization", {"epsilon"}, skip_rms_norm},
      {"EmbedLayerNormalization", {"epsilon", "mask_index_type"}, embed_layer_norm},
      {"GroupNorm", groups,
       [](Node node) -> Terms {
         return {activated_group_norm(node, input_of_rank(node, 0, {4}))};
       }},
      {"SkipGroupNorm", groups, skip_group_norm, check_skip_group_norm}};
  add_microsoft_attention_rules(own);
  for (Rule& rule : own) {
    rule.domain = kMicrosoftDomain;
    rules.push_back(std::move(rule));
  }
  // ONNX Runtime puts this one in the standard domain.
  rules.push_back({"SimplifiedLayerNormalization",
                   {"axis", "epsilon", "stash_type"},
                   [](Node node) { return as_standard(node, "RMSNormalization", {{0}, {1}}); }});
}

}  // namespace hr::onnx
