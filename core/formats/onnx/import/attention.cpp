// ONNX's Attention and RotaryEmbedding.
#include <cmath>

#include "formats/onnx/import/heads.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

constexpr int kQuery = 0, kKey = 1, kValue = 2, kMask = 3, kPastKey = 4, kPastValue = 5,
              kKeyLengths = 6;

// The mask may have too few steps, and then hides the rest.
void add_mask(Attending& attending, Term mask) {
  const int last = mask.rank() - 1;
  if (mask.dtype() != DType::boolean) mask = cast(mask, DType::float32);
  attending.mask = mask;
  if (last < 0 || always_equal({mask.shape()[last]}, {attending.key.shape()[2]})) return;
  const Term missing = extent(attending.key, 2) - extent(mask, last);
  const Term hidden = mask.scalar(mask.dtype() == DType::boolean ? 0 : -HUGE_VAL);
  const Term rest = emit("broadcast_to", {hidden, concatenate({extents(mask, 0, last), missing})});
  attending.mask = concatenate({mask, rest}, last);
}

// `offset`, which may be absent, is the step at which the first query stands.
void add_window(const NodeImport& node, Attending& attending, Term offset) {
  const auto distance = [&] {
    const Term ahead = attending.steps() - attending.queries();
    return offset ? ahead - offset : ahead;
  };
  const auto size = [&](std::string_view attribute) {
    const int64_t steps = node.integer(attribute, -1);
    if (steps < -1) fail(Code::format, quote(attribute), " is ", steps, ", which is below -1");
    return steps;
  };
  const int64_t left = size("left_window_size");
  int64_t right = size("right_window_size");
  if (node.flag("is_causal")) {
    attending.causal = true;
    attending.causal_offset = offset;
    right = -1;
  }
  const Term query = attending.query;
  if (left >= 0) attending.keep_only(emit("greater_equal", {distance(), query.integers({-left})}));
  if (right >= 0) attending.keep_only(emit("less_equal", {distance(), query.integers({right})}));
}

Terms attention(const NodeImport& node) {
  const int rank = input_of_rank(node, kQuery, {3, 4}).rank();
  const bool has_past = node.has_input(kPastKey);
  if (has_past != node.has_input(kPastValue)) {
    fail(Code::format, "it must have both 'past_key' and 'past_value', or neither");
  }
  if (has_past && node.has_input(kKeyLengths)) {
    fail(Code::format, "it has both a past and 'nonpad_kv_seqlen'");
  }
  const auto heads = [&](int input, std::string_view count) {
    return split_heads(input_of_rank(node, input, {rank}), node.integer(count, 0));
  };
  Attending attending{.query = heads(kQuery, "q_num_heads"),
                      .key = after_past(node, kPastKey, heads(kKey, "kv_num_heads")),
                      .value = after_past(node, kPastValue, heads(kValue, "kv_num_heads")),
                      .softcap = std::max(node.number("softcap", 0), 0.0)};
  if (node.find("scale") != nullptr) attending.scale = node.number("scale", 1);
  if (node.has_input(kMask)) add_mask(attending, node.input(kMask));
  Term offset = has_past ? extent(node.input(kPastKey), 2) : Term();
  if (node.has_input(kKeyLengths)) {
    const Term lengths = for_each_sequence(input_of_rank(node, kKeyLengths, {1}));
    attending.keep_only(emit("less", {attending.steps(), lengths}));
    offset = lengths - extent(attending.query, 2);
  }
  add_window(node, attending, offset);

  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) fail(Code::format, "'qk_matmul_output_mode' must be 0 to 3");
  const Term y = attending.result();
  return {rank == 3 ? merge_heads(y) : y, attending.key, attending.value,
          node.wants_output(3) ? attending.scores(static_cast<Attending::Stage>(stage)) : Term()};
}

Terms rotary_embedding(const NodeImport& node) {
  const Term given = input_of_rank(node, 0, {3, 4});
  const Term x = split_heads(given, node.integer("num_heads", 0));
  const int64_t stated = node.integer("rotary_embedding_dim", 0);
  const int64_t features = stated != 0 ? stated : x.shape().back();
  const auto angles = [&](int input) {
    Term table = input_of_rank(node, input, {node.has_input(3) ? 2 : 3});
    if (stated < 0 || (is_known(features) && !unify(table.shape().back(), features / 2))) {
      fail(Code::format, quote(node.message().inputs[input]), " of shape ", table.shape(),
           " must have an angle for each pair of the ", features, " features that are rotated");
    }
    // PyTorch's exporter may leave the number of features to the call, which then checks it.
    const Term pairs = (stated != 0 ? x.integers({stated}) : extent(x, 3)) / x.integers({2});
    if (node.has_input(3)) table = emit("take", {table, input_of_rank(node, 3, {2})});
    return reshape(table, concatenate({extents(table, 0, 2), pairs}));
  };
  const Term cos = angles(1);
  const Term y = rotate_heads(x, cos, angles(2), node.flag("interleaved"));
  return {given.rank() == 3 ? merge_heads(y) : y};
}

}  // namespace

void add_attention_rules(Rules& rules) {
  rules.insert(rules.end(), {{"Attention",
                              {"is_causal", "kv_num_heads", "left_window_size", "q_num_heads",
                               "qk_matmul_output_mode", "right_window_size", "scale", "softcap",
                               "softmax_precision"},
                              attention},
                             {"RotaryEmbedding",
                              {"interleaved", "num_heads", "rotary_embedding_dim"},
                              rotary_embedding}});
}

}  // namespace hr::onnx
