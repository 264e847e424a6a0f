// The attention ops of the domain com.microsoft. Where their description is silent, they follow
// ONNX Runtime's kernels for the CPU.
#include "base/sizes.hpp"
#include "formats/onnx/import/heads.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

std::optional<double> scale_of(const NodeView& node) {
  const double scale = node.number("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

// Lists those of the flags that are set, and the inputs from `first_input` on.
auto without(std::vector<std::string_view> flags, size_t first_input = SIZE_MAX) {
  return [flags = std::move(flags), first_input](const NodeView& node, Features& lacking) {
    for (const std::string_view flag : flags) {
      if (node.flag(flag)) lacking.emplace_back(flag);
    }
    for (size_t input = first_input; input < node.message().inputs.size(); ++input) {
      if (node.has_input(input)) lacking.push_back(concat("input ", input));
    }
  };
}

// Three consecutive parts of the last axis. The last is what is left.
Terms three_parts(Term x, Term first, Term second) {
  return {slice(x, -1, x.integers({0}), first), slice(x, -1, first, first + second),
          slice(x, -1, first + second, x.integers({INT64_MAX}))};
}

Term entry(Term x, int axis, int64_t index) {
  return squeeze(slice(x, axis, index, index + 1), axis);
}

// ---- Attention and MultiHeadAttention

// From (batch) ends, or (2 * batch) ends and then starts.
Term steps_between(const Attending& attending, Term bounds) {
  const Term batch = extent(attending.query, 0);
  const Term lists = extent(bounds, 0) / arithmetic("maximum", batch, batch.scalar(1));
  const Term rows =
      reshape(cast(bounds, DType::int64),
              concatenate({emit("clip", {lists, lists.scalar(1), lists.scalar(2)}), batch}));
  const Term both = concatenate({rows, rows * 0});
  const Term started =
      emit("greater_equal", {attending.steps(), for_each_sequence(entry(both, 0, 1))});
  const Term before_end = emit("less", {attending.steps(), for_each_sequence(entry(both, 0, 0))});
  return emit("where", {started, before_end, started});
}

// Padding is not hidden, but given a large negative bias.
// `past`, which may be absent, has its steps on the last axis but one. The node is `square` if it
// always has as many new keys as queries.
void add_masks(const NodeImport& node, Attending& attending, size_t padding, size_t bias, Term past,
               bool square) {
  if (node.has_input(padding)) {
    const Term mask = node.input(padding);
    if (mask.rank() < 1 || mask.rank() > 3) unsupported("a mask of ", mask.rank(), " axes");
    Term seen = mask.rank() == 1 ? steps_between(attending, mask)
                                 : arithmetic("greater", mask, mask.scalar(0));
    while (seen.rank() < 4) seen = unsqueeze(seen, 1);
    const Term zero = attending.query.scalar(0);
    attending.mask =
        emit("where", {seen, zero, zero.scalar(node.number("mask_filter_value", -10000))});
  }
  if (node.has_input(bias)) attending.add_bias(node.input(bias));
  if (!node.flag("unidirectional")) return;
  if (square) {
    attending.causal = true;
    if (past) attending.causal_offset = extent(past, past.rank() - 2);
  } else {
    // The last query sees every step, even if there are more new keys than queries.
    const Term query = attending.queries();
    const Term last_seen = emit(
        "where", {emit("equal", {query + 1, extent(attending.query, 2)}), extent(attending.key, 2),
                  past ? query + extent(past, past.rank() - 2) : query});
    attending.keep_only(emit("less_equal", {attending.steps(), last_seen}));
  }
}

Terms projected_attention(const NodeImport& node) {
  enum : uint8_t { kInput, kWeights, kBias, kMask, kPast, kScoreBias };
  input_of_rank(node, kWeights, {2});
  Term all = emit("matmul", {input_of_rank(node, kInput, {3}), node.weight(kWeights)});
  if (node.has_input(kBias)) {
    input_of_rank(node, kBias, {1});
    all = all + node.weight(kBias);
  }
  const Integers sizes = node.integers("qkv_hidden_sizes");
  if (!sizes.empty() && (sizes.size() != 3 || std::ranges::min(sizes) < 1)) {
    fail(Code::format, "'qkv_hidden_sizes' must be three positive numbers");
  }
  const auto size = [&](int part) {
    return sizes.empty() ? extent(all, 2) / all.integers({3}) : all.integers({sizes[part]});
  };
  Terms parts =
      three_parts(reshape(all, concatenate({extents(all, 0, 2), size(0) + size(1) + size(2)})),
                  size(0), size(1));
  for (Term& part : parts) part = split_heads(part, node.at("num_heads").integer());
  if (node.has_input(kPast)) {
    const Term past = input_of_rank(node, kPast, {5});
    for (const int part : {0, 1}) {
      parts[part + 1] = concatenate({entry(past, 0, part), parts[part + 1]}, 2);
    }
  }
  Attending attending{parts[0], parts[1], parts[2], scale_of(node)};
  add_masks(node, attending, kMask, kScoreBias, node.optional_input(kPast), true);
  const Term y = merge_heads(attending.result());
  if (!node.wants_output(1)) return {y};
  return {y, concatenate({unsqueeze(parts[1], 0), unsqueeze(parts[2], 0)})};
}

Terms multi_head_attention(const NodeImport& node) {
  enum : uint8_t { kQuery, kKey, kValue, kBias, kMask, kScoreBias, kPastKey, kPastValue };
  // A packed input is (batch, steps, heads, parts, features).
  const auto unpacked = [](Term x, int part) { return flatten(entry(x, 3, part), 2, 3); };
  Terms parts{input_of_rank(node, kQuery, {3, 5})};
  if (const Term all = parts[0]; all.rank() == 5) {
    parts = {unpacked(all, 0), unpacked(all, 1), unpacked(all, 2)};
  } else if (const Term key = input_of_rank(node, kKey, {3, 4, 5}); key.rank() == 5) {
    parts = {all, unpacked(key, 0), unpacked(key, 1)};
  } else {
    parts = {all, key, input_of_rank(node, kValue, {key.rank()})};
  }
  if (node.has_input(kBias)) {
    input_of_rank(node, kBias, {1});
    const Terms biases = three_parts(node.weight(kBias), extent(parts[0], 2), extent(parts[0], 2));
    // Keys and values that come in heads are from a cache, and have had their bias.
    for (int part = 0; part < 3; ++part) {
      if (parts[part].rank() == 3) parts[part] = parts[part] + biases[part];
    }
  }
  for (Term& part : parts) part = split_heads(part, node.at("num_heads").integer());
  Attending attending{parts[0], after_past(node, kPastKey, parts[1]),
                      after_past(node, kPastValue, parts[2]), scale_of(node)};
  add_masks(node, attending, kMask, kScoreBias, node.optional_input(kPastKey),
            always_equal({parts[0].shape()[2]}, {parts[1].shape()[2]}));
  return {merge_heads(attending.result()), attending.key, attending.value,
          node.wants_output(3) ? attending.scores(Attending::Stage::mask) : Term()};
}

// ---- GroupQueryAttention

// A cache of `capacity` steps: the first `kept` of each sequence in `past`, then `fresh`, then
// zeros. A call in which those steps are not all there, or do not fit, has a bad index.
Term updated_cache(Term past, Term fresh, Term kept, Term capacity) {
  const Term zeros = emit(
      "broadcast_to", {fresh.scalar(0),
                       concatenate({extents(fresh, 0, 2), fresh.integers({1}), extent(fresh, 3)})});
  const Term all = concatenate(past ? Terms{past, fresh, zeros} : Terms{fresh, zeros}, 2);
  const Term count = extent(fresh, 2);
  const Term stored = extent(all, 2) - count - 1;
  const Term step = emit("arange", {capacity});
  Term row = emit("where", {emit("less", {step, kept}), step,
                            stored + arithmetic("minimum", step - kept, count)});
  const Term fits = emit("less_equal", {kept, arithmetic("minimum", stored, capacity - count)});
  const Term table = flatten(all, 0, 2);
  row = row + (positions(all, 0) * extent(all, 1) + positions(all, 1)) * extent(all, 2);
  return emit("take", {table, squeeze(emit("where", {fits, row, extent(table, 0)}), 2)});
}

// A sink takes a share of each softmax. It is one more step before the others, whose key and value
// are zero.
void add_sinks(Attending& attending, Term sinks) {
  const auto with_column = [](Term x, int axis, Term filling) {
    const Term shape = concatenate({extents(x, 0, axis), x.integers({1}), extents(x, axis + 1, 4)});
    return concatenate({emit("broadcast_to", {filling, shape}), x}, axis);
  };
  const Term zero = sinks.scalar(0);
  attending.add_bias(emit(
      "broadcast_to", {zero, concatenate({extents(attending.query, 1, 3), zero.integers({1})})}));
  attending.mask = with_column(attending.mask, 3, reshape(sinks, sinks.integers({-1, 1, 1})));
  attending.key = with_column(attending.key, 2, zero);
  attending.value = with_column(attending.value, 2, zero);
  if (attending.causal) attending.causal_offset = attending.causal_offset + 1;
}

Terms group_query_attention(const NodeImport& node) {
  enum : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastSteps,
    kCapacity,
    kCos,
    kSin,
    kPositions,
    kScoreBias,
    kSinks
  };
  const int64_t heads = node.at("num_heads").integer();
  const int64_t key_heads = node.at("kv_num_heads").integer();
  Terms parts{input_of_rank(node, kQuery, {3})};
  if (node.has_input(kKey)) {
    parts = {split_heads(parts[0], heads), split_heads(input_of_rank(node, kKey, {3}), key_heads),
             split_heads(input_of_rank(node, kValue, {3}), key_heads)};
  } else {
    if (std::min(heads, key_heads) < 1) fail(Code::format, "it needs at least one head");
    const int64_t first_value = checked_add(heads, key_heads);
    const Term all = split_heads(parts[0], checked_add(first_value, key_heads));
    parts = {slice(all, 1, 0, heads), slice(all, 1, heads, first_value),
             slice(all, 1, first_value, INT64_MAX)};
  }
  const Term lengths = for_each_sequence(node.input(kLastSteps)) + 1;
  const Term kept = arithmetic("maximum", lengths - extent(parts[0], 2), lengths.scalar(0));
  const Term position = positions(parts[0], 2) + kept;  // (batch, 1, queries, 1)
  const Term total =
      reshape(node.shape_input(kCapacity, "total_sequence_length"), kept.integers({1}));

  // The tables may be there even if they are not used.
  const Term cos = node.optional_input(kCos);
  const Term sin = node.optional_input(kSin);
  Term rows = node.optional_input(kPositions);
  if (node.flag("do_rotary")) {
    for (const int table : {kCos, kSin}) input_of_rank(node, table, {2});
    if (rows) {  // Without a past, only the first position is read, and the others follow it.
      const Term first = slice(slice(input_of_rank(node, kPositions, {2}), 0, 0, 1), 1, 0, 1);
      const Term count = extent(parts[0], 2);
      rows = emit("where", {emit("equal", {total, count}), first + emit("arange", {count}), rows});
    } else {
      rows = flatten(position, 1, 3);
    }
    for (const int part : {0, 1}) {
      parts[part] = rotate_heads(parts[part], emit("take", {cos, rows}), emit("take", {sin, rows}),
                                 node.flag("rotary_interleaved"));
    }
  }

  const auto cache = [&](int input, Term fresh) {
    const Term past = node.has_input(input) ? input_of_rank(node, input, {4}) : Term();
    return updated_cache(past, fresh, kept,
                         past ? arithmetic("maximum", total, extent(past, 2)) : total);
  };
  const Term keys = cache(kPastKey, parts[1]);
  const Term values = cache(kPastValue, parts[2]);
  const auto in_use = [&](Term x) { return slice(x, 2, x.integers({0}), total); };
  Attending attending{parts[0], in_use(keys), in_use(values), scale_of(node),
                      std::max(node.number("softcap", 0), 0.0)};
  const Term steps = attending.steps();
  attending.keep_only(emit("less", {steps, lengths}));
  attending.causal = node.flag("causal", true);
  if (attending.causal) attending.causal_offset = kept;
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0) {
    attending.keep_only(emit("less", {position - steps, steps.integers({window})}));
  }
  if (node.has_input(kScoreBias)) attending.add_bias(input_of_rank(node, kScoreBias, {4}));
  if (node.has_input(kSinks)) {
    input_of_rank(node, kSinks, {1});
    add_sinks(attending, node.weight(kSinks));
  } else if (node.integer("smooth_softmax", 0) == 1) {
    add_sinks(attending, keys.scalar(0));
  }
  return {merge_heads(attending.result()), keys, values};
}

void check_group_query_attention(const NodeView& node, Features& lacking) {
  constexpr size_t kFirstScale = 12;
  without({"qk_output", "sliding_window_cache"}, kFirstScale)(node, lacking);
  if (node.text("k_quant_type", "NONE") != "NONE" || node.text("v_quant_type", "NONE") != "NONE") {
    lacking.emplace_back("a quantized cache");
  }
}

// ---- RotaryEmbedding

Terms microsoft_rotary(const NodeImport& node) {
  const Term given = input_of_rank(node, 0, {3, 4});
  Term cos = input_of_rank(node, 2, {2});
  Term sin = input_of_rank(node, 3, {2});
  if (const int64_t features = node.integer("rotary_embedding_dim", 0); features > 0) {
    cos = slice(cos, 1, 0, features / 2);
    sin = slice(sin, 1, 0, features / 2);
  }
  Term x = given;
  if (const int64_t heads = node.integer("num_heads", 0); heads != 0 || given.rank() == 4) {
    x = split_heads(given, heads);
  } else {
    const Term features = extent(cos, 1) * 2;
    const Term count = extent(given, 2) / arithmetic("maximum", features, features.scalar(1));
    x = transpose(reshape(given, concatenate({extents(given, 0, 2), count, features})),
                  {0, 2, 1, 3});
  }
  // One position is that of the first step.
  Term rows = cast(input_of_rank(node, 1, {0, 1, 2}), DType::int64);
  if (rows.rank() < 2) rows = emit("arange", {extent(x, 2)}) + reshape(rows, rows.integers({1}));
  const Term y = rotate_heads(x, emit("take", {cos, rows}), emit("take", {sin, rows}),
                              node.flag("interleaved"));
  return {given.rank() == 3 ? merge_heads(y) : y};
}

void check_rotary_embedding(const NodeView& node, Features& lacking) {
  if (node.flag("is_packed_batching")) lacking.emplace_back("is_packed_batching");
  if (node.number("scale", 1) != 1) lacking.emplace_back("a scale");
}

}  // namespace

void add_microsoft_attention_rules(Rules& rules) {
  rules.insert(
      rules.end(),
      {{"Attention",
        {"do_rotary", "mask_filter_value", "num_heads", "past_present_share_buffer",
         "qkv_hidden_sizes", "rotary_embedding_dim", "scale", "unidirectional"},
        projected_attention,
        without({"do_rotary", "past_present_share_buffer"}, 6)},
       {"MultiHeadAttention",
        {"mask_filter_value", "num_heads", "scale", "unidirectional"},
        multi_head_attention,
        without({}, 8)},
       {"GroupQueryAttention",
        {"causal", "do_rotary", "k_quant_type", "kv_num_heads", "local_window_size", "num_heads",
         "qk_norm_epsilon", "qk_output", "rotary_interleaved", "scale", "sliding_window_cache",
         "smooth_softmax", "softcap", "v_quant_type"},
        group_query_attention,
        check_group_query_attention},
       {"RotaryEmbedding",
        {"interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim", "scale"},
        microsoft_rotary,
        check_rotary_embedding}});
}

}  // namespace hr::onnx
