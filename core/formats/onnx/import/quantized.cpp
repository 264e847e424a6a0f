// The ops of quantized models. Each is its float op on dequantized inputs: see integers.hpp.
#include "formats/onnx/import/heads.hpp"
#include "formats/onnx/import/integers.hpp"
#include "formats/onnx/import/packed_matrix.hpp"
#include "formats/onnx/import/scaled_products.hpp"
#include "formats/onnx/import/windows.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

// An input that its scale and its zero point follow.
Term real_input(const NodeImport& node, size_t index, int64_t axis = 1) {
  return dequantize_linear(quantized_input(node, index, index + 1, index + 2, axis));
}

// To the scale at `index` and the zero point after it.
Terms requantized(const NodeImport& node, Term y, size_t index) {
  return {quantize_linear(y, {node.input(index), node.optional_input(index + 1)})};
}

Term one(const NodeImport& node) {
  return {node.builder(), node.builder().add_scalar(1, DType::float32)};
}

// A bias of int32 counts in steps of the product of the two scales.
Term real_bias(const NodeImport& node, size_t index, size_t first_scale, size_t second_scale) {
  if (!node.has_input(index)) return {};
  const Term scale = node.input(first_scale) * node.input(second_scale);
  const Term bias = cast(node.input(index), DType::float32) * scale;
  if (!is_fixed(bias)) return bias;
  return {node.builder(), node.builder().add_constant(node.builder().evaluate(bias.id()))};
}

// ---- The conversions

Scaling scaling_of(const NodeImport& node) {
  return {node.input(1), node.optional_input(2), node.integer("axis", 1),
          node.integer("block_size", 0)};
}

Terms quantize(const NodeImport& node) {
  return {quantize_linear(node.input(0), scaling_of(node), node.integer("output_dtype", 0))};
}

Terms dequantize(const NodeImport& node) {
  return {dequantize_linear({node.input(0), scaling_of(node), node.message().inputs[0]})};
}

Terms quantize_by_range(const NodeImport& node) {
  const auto [values, scaling, name] = quantize_dynamically(node.input(0));
  return {values, scaling.scale, scaling.zero_point};
}

// ---- Products of integers. A vector of scales is along the rows of a, and the columns of b.

Term integer_product(const NodeImport& node, bool convolves, Term a_scale, Term b_scale,
                     size_t zero_points) {
  const auto operand = [&](size_t index, Term scale, int64_t axis) {
    const Scaling scaling{scale, node.optional_input(zero_points + index), axis};
    return dequantize_linear({node.input(index), scaling, node.message().inputs[index]});
  };
  if (!convolves) return emit("matmul", {operand(0, a_scale, -2), operand(1, b_scale, -1)});
  return as_standard(node, "Conv", {{0, operand(0, a_scale, 1)}, {1, operand(1, b_scale, 0)}})[0];
}

template <bool Convolves>
Terms integer_sums(const NodeImport& node) {
  const Term sums = integer_product(node, Convolves, one(node), one(node), 2);
  // Winograd's algorithm leaves fractions.
  return {cast(emit("round", {sums}), DType::int32)};
}

// The scales multiply the result, and go to the operands only where that is the same.
template <bool Convolves>
Terms scaled_sums(const NodeImport& node) {
  const Term a_scale = node.input(2);
  const Term b_scale = node.input(3);
  const bool per_column =
      !Convolves && b_scale.rank() == 1 && node.input(1).rank() > 1 && b_scale.shape().known();
  if (a_scale.rank() == 0 && (b_scale.rank() == 0 || per_column || b_scale.shape() == Shape{1})) {
    return {integer_product(node, Convolves, a_scale, b_scale, 4)};
  }
  return {integer_product(node, Convolves, one(node), one(node), 4) * (a_scale * b_scale)};
}

Terms dynamic_matmul(const NodeImport& node) {
  const Term a = dequantize_linear(quantize_dynamically(node.input(0)));
  const Term b = dequantize_linear(quantized_input(node, 1, 2, 3, -1));
  return {plus_bias(node, emit("matmul", {a, b}), 4)};
}

// ---- The QLinear form

Terms linear_matmul(const NodeImport& node) {
  return requantized(node, emit("matmul", {real_input(node, 0, -2), real_input(node, 3, -1)}), 6);
}

// The op on the node's first input, whose channels may be last.
Term with_channels_first(const NodeImport& node, FunctionRef<Term(Term)> op) {
  const Term x = real_input(node, 0);
  if (!node.flag("channels_last")) return op(x);
  if (x.rank() < 3) fail(Code::format, "its input needs a batch, channels and a side");
  return move_axis(op(move_axis(x, x.rank() - 1, 1)), 1, x.rank() - 1);
}

Terms linear_convolution(const NodeImport& node) {
  const auto convolve = [&](Term x) {
    return as_standard(node, "Conv",
                       {{0, x}, {3, real_input(node, 3, 0)}, {8, real_bias(node, 8, 1, 4)}})[0];
  };
  return requantized(node, with_channels_first(node, convolve), 6);
}

Terms linear_gemm(const NodeImport& node) {
  const Term b = real_input(node, 3, node.flag("transB") ? 0 : 1);
  Term bias = real_bias(node, 6, 1, 4);
  if (bias) bias = bias * node.number("alpha", 1);
  const Term y = as_standard(node, "Gemm", {{0, real_input(node, 0)}, {3, b}, {6, bias}})[0];
  return node.has_input(7) ? requantized(node, y, 7) : Terms{y};
}

Rule linear_unary(std::string_view op, const char* standard,
                  std::vector<std::string_view> attributes) {
  return {op, std::move(attributes), [standard](const NodeImport& node) {
            const Target target(standard, node.integer("opset", kNewestOpset));
            const auto apply = [&](Term x) { return as_standard(node, target, {{0, x}})[0]; };
            return requantized(node, with_channels_first(node, apply), 3);
          }};
}

Rule linear_binary(std::string_view op, std::string_view function) {
  return {op, {}, [function](const NodeImport& node) {
            return requantized(node, emit(function, {real_input(node, 0), real_input(node, 3)}), 6);
          }};
}

Terms linear_concat(const NodeImport& node) {
  Terms parts{real_input(node, 2)};
  for (size_t index = 5; index < node.message().inputs.size(); index += 3)
    parts.push_back(real_input(node, index));
  return requantized(node, concatenate(parts, node.at("axis").integer()), 0);
}

Terms linear_where(const NodeImport& node) {
  return requantized(node, emit("where", {node.input(0), real_input(node, 1), real_input(node, 4)}),
                     7);
}

// ---- Weights in blocks

Terms matmul_of_bits(const NodeImport& node) {
  if (node.has_input(4)) unsupported("g_idx");
  if (node.flag("weight_prepacked")) unsupported("weight_prepacked");
  Quantized bytes = quantized_input(node, 1, 2, 3);
  bytes.scaling.block_size = node.at("block_size").integer();
  const Term weight = dequantize_packed(
      {bytes, node.at("N").integer(), node.at("K").integer(), node.integer("bits", 4)});
  return {emit("linear", {node.input(0), weight, node.has_input(5) ? node.weight(5) : Term()})};
}

Terms gather_of_blocks(const NodeImport& node) {
  Quantized table = quantized_input(node, 0, 2, 3, node.integer("quantize_axis", 1));
  table.scaling.block_size = node.integer("block_size", 128);
  const Attributes along{{"axis", node.integer("gather_axis", 0)}};
  if (node.builder().element_type(table.values.id()) != element_type_of(DType::uint8)) {
    return {emit("take", {dequantize_linear(table), node.input(1)}, along)};
  }
  const Shape shape = table.values.shape();
  if (shape.rank() != 2 || !shape.known() || normalize_axis(table.scaling.axis, 2) != 1) {
    unsupported("bytes that are not a matrix with its blocks along the rows");
  }
  const int64_t bits = node.integer("bits", 4);
  const int64_t columns = shape[1] * (8 / std::clamp<int64_t>(bits, 1, 8));
  return {
      emit("take", {dequantize_packed({table, shape[0], columns, bits}), node.input(1)}, along)};
}

// ---- Layers

// From (directions, inputs, gates * hidden), with a scale for each direction or for each column.
Term lstm_weights(const NodeImport& node, size_t index, size_t scale) {
  Quantized weights = quantized_input(node, index, scale, scale + 1, 0);
  const Shape shape = input_of_rank(node, index, {3}).shape();
  if (!shape.known()) unsupported("weights whose shape is not fixed");
  const auto integers = [&](const Integers& values) { return weights.values.integers(values); };
  for (Term* factor : {&weights.scaling.scale, &weights.scaling.zero_point}) {
    if (!*factor) continue;
    const Term rows = reshape(*factor, integers({shape[0], -1}));
    *factor = flatten(emit("broadcast_to", {rows, integers({shape[0], shape[2]})}), 0, 1);
  }
  if (const Term zero_point = node.optional_input(scale + 1)) {
    node.builder().set_element_type(weights.scaling.zero_point.id(),
                                    node.builder().element_type(zero_point.id()));
  }
  weights.values = flatten(transpose(weights.values, {0, 2, 1}), 0, 1);
  return reshape(dequantize_linear(weights, true), integers({shape[0], shape[2], shape[1]}));
}

Terms dynamic_lstm(const NodeImport& node) {
  return as_standard(node, "LSTM",
                     {{0},
                      {1, lstm_weights(node, 1, 8)},
                      {2, lstm_weights(node, 2, 10)},
                      {3},
                      {4},
                      {5},
                      {6},
                      {7}});
}

Terms quantized_attention(const NodeImport& node) {
  const Term x = dequantize_linear(quantized_input(node, 0, 3, 6));
  const Term weights = dequantize_linear(quantized_input(node, 1, 4, 7, -1));
  return as_standard(node, {"Attention", kNewestOpset, kMicrosoftDomain},
                     {{0, x}, {1, weights}, {2}, {5}, {8}});
}

// Its three tables, its scale and its shift are followed by their scales, and then zero points.
Terms quantized_embeddings(const NodeImport& node) {
  std::vector<Operand> operands{{0}, {1}};
  for (size_t index = 2; index < 7; ++index) {
    operands.push_back({index});
    if (!node.has_input(index)) continue;
    operands.back().instead =
        dequantize_linear(quantized_input(node, index, index + 6, index + 11));
  }
  operands.push_back({7});
  return as_standard(node, {"EmbedLayerNormalization", kNewestOpset, kMicrosoftDomain}, operands);
}

}  // namespace

void add_quantized_rules(Rules& rules) {
  const auto add = [&](std::string_view domain, const Rules& more) {
    for (const Rule& rule : more) rules.emplace_back(rule).domain = domain;
  };
  // `saturate` only concerns 8-bit floats. Whatever the precision or the output's, it is float32.
  const Rules both = {
      {"QuantizeLinear", {"axis", "block_size", "output_dtype", "precision", "saturate"}, quantize},
      {"DequantizeLinear", {"axis", "block_size", "output_dtype"}, dequantize},
      {"QLinearConv", with_window({"group", "channels_last"}), linear_convolution, check_window}};
  add("", both);
  add(kMicrosoftDomain, both);
  add("", {{"DynamicQuantizeLinear", {}, quantize_by_range},
           {"MatMulInteger", {}, integer_sums<false>},
           {"ConvInteger", with_window({"group"}), integer_sums<true>, check_window},
           {"QLinearMatMul", {}, linear_matmul}});
  add(kFusedDomain, {{"MatMulInteger", {}, scaled_sums<false>},
                     {"ConvInteger", with_window({"group"}), scaled_sums<true>}});
  add(kMicrosoftDomain,
      {{"DynamicQuantizeMatMul", {}, dynamic_matmul},
       {"MatMulIntegerToFloat",
        {},
        [](const NodeImport& node) -> Terms {
          return {plus_bias(node, scaled_sums<false>(node)[0], 6)};
        }},
       {"MatMulNBits",
        {"K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"},
        matmul_of_bits},
       {"GatherBlockQuantized",
        {"bits", "block_size", "gather_axis", "quantize_axis"},
        gather_of_blocks},
       {"DynamicQuantizeLSTM",
        {"activation_alpha", "activation_beta", "activations", "clip", "direction", "hidden_size",
         "input_forget"},
        dynamic_lstm},
       {"QAttention",
        {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer", "scale",
         "unidirectional"},
        quantized_attention},
       {"QEmbedLayerNormalization", {"epsilon"}, quantized_embeddings},
       {"QGemm", {"alpha", "transA", "transB"}, linear_gemm},
       {"QLinearConcat", {"axis"}, linear_concat},
       {"QLinearWhere", {}, linear_where},
       linear_binary("QLinearAdd", "add"),
       linear_binary("QLinearMul", "mul"),
       linear_unary("QLinearAveragePool", "AveragePool",
                    with_window({"ceil_mode", "channels_last", "count_include_pad"})),
       linear_unary("QLinearGlobalAveragePool", "GlobalAveragePool", {"channels_last"}),
       linear_unary("QLinearLeakyRelu", "LeakyRelu", {"alpha"}),
       linear_unary("QLinearReduceMean", "ReduceMean", {"axes", "keepdims"}),
       linear_unary("QLinearSigmoid", "Sigmoid", {}),
       linear_unary("QLinearSoftmax", "Softmax", {"axis", "opset"})});
}

}  // namespace hr::onnx
