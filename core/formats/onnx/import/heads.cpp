#include "formats/onnx/import/heads.hpp"

#include <cmath>

namespace hr::onnx {
namespace {

Term as_bias(Term mask) {
  if (mask.dtype() != DType::boolean) return mask;
  const Term zero = cast(mask.scalar(0), DType::float32);
  return emit("where", {mask, zero, zero.scalar(-HUGE_VAL)});
}

// The default scale, where only a call knows the number of features.
Term over_root_of_features(Term query) {
  return query / emit("sqrt", {cast(extent(query, 3), DType::float32)});
}

}  // namespace

Term input_of_rank(const NodeImport& node, size_t index, std::initializer_list<int> ranks) {
  const Term x = node.input(index);
  if (std::ranges::count(ranks, x.rank()) > 0) return x;
  fail(Code::format, quote(node.message().inputs[index]), " of shape ", x.shape(),
       " must have one of these numbers of axes: ", join(ranks, std::identity{}));
}

Term split_heads(Term x, int64_t heads) {
  if (x.rank() == 4) return x;
  if (heads < 1) fail(Code::format, "it needs a number of heads of at least 1, not ", heads);
  return transpose(emit("reshape", {x}, {{"shape", Integers{0, 0, heads, -1}}}), {0, 2, 1, 3});
}

Term merge_heads(Term x) { return flatten(transpose(x, {0, 2, 1, 3}), 2, 3); }

Term after_past(const NodeImport& node, size_t past, Term x) {
  return node.has_input(past) ? concatenate({node.input(past), x}, 2) : x;
}

Term for_each_sequence(Term numbers) {
  return emit("reshape", {cast(numbers, DType::int64)}, {{"shape", Integers{-1, 1, 1, 1}}});
}

Term rotate_heads(Term x, Term cos, Term sin, bool interleaved) {
  return emit("rotary_embedding", {x, unsqueeze(cos, -3), unsqueeze(sin, -3)},
              {{"interleaved", interleaved}});
}

void Attending::keep_only(Term seen) {
  if (!mask) {
    mask = seen;
  } else {
    mask = emit("where", {seen, mask, mask.scalar(mask.dtype() == DType::boolean ? 0 : -HUGE_VAL)});
  }
}

void Attending::add_bias(Term bias) { mask = mask ? as_bias(mask) + bias : bias; }

Term Attending::result() const {
  Attributes settings{{"causal", causal}};
  if (softcap != 0) settings.set("softcap", softcap);
  const bool scales_itself = scale || is_known(query.shape().back());
  if (scale || !scales_itself) settings.set("scale", scale.value_or(1));
  return emit("attention",
              {scales_itself ? query : over_root_of_features(query), key, value, Term(), mask,
               causal_offset ? flatten(causal_offset, 0, -1) : Term()},
              settings);
}

Term Attending::scores(Stage stage) const {
  const Term heads = extent(query, 1);
  const Term shared = emit("arange", {heads}) * extent(key, 1) / heads;
  const Term keys = transpose(emit("take", {key, shared}, {{"axis", 1}}), {0, 1, 3, 2});
  Term y = emit("matmul", {scale ? query * *scale : over_root_of_features(query), keys});
  if (stage == Stage::product) return y;
  if (softcap != 0) y = emit("tanh", {y / y.scalar(softcap)}) * softcap;
  if (stage == Stage::softcap) return y;
  Attending masked = *this;
  const Term last_seen = causal_offset ? queries() + causal_offset : queries();
  if (causal) masked.keep_only(emit("less_equal", {steps(), last_seen}));
  if (masked.mask) y = y + as_bias(masked.mask);
  if (stage == Stage::mask) return y;
  return emit("where",
              {emit("equal", {y, y.scalar(-HUGE_VAL)}), y.scalar(0), emit("softmax", {y})});
}

}  // namespace hr::onnx
