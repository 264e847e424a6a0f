// Scaled dot-product attention: two products around a masked softmax.
#include <cmath>

#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

constexpr int kQuery = 0, kKey = 1, kValue = 2, kLengths = 3, kMask = 4;

double scale_of(const Operands& op) {
  if (op.attributes().has("scale")) {
    const double scale = op.attributes().number("scale");
    if (!std::isfinite(scale)) fail(Code::value, "scale must be finite, not ", scale);
    return scale;
  }
  const int64_t features = op.shape(kQuery).back();
  if (!is_known(features)) {
    fail(Code::shape, "without a scale, the last extent of ", op.describe(kQuery),
         " must be fixed");
  }
  return features > 0 ? 1 / std::sqrt(static_cast<double>(features)) : 1;
}

// The leading axes of the key or the value, with 1 for heads that several of the query's share.
Shape leading_axes(const Operands& op, int input) {
  Shape leading = op.shape(input).axes(0, op.rank(input) - 2);
  if (leading.rank() < 2) return leading;
  const int axis = leading.rank() - 1;
  const int64_t heads = op.shape(kQuery)[axis];
  const int64_t own = leading[axis];
  if (heads == 1 || heads == 0 || own == 0) return leading;
  if (!is_known(heads) && own != 1 && own != heads) {
    leading[axis] = kUnknown;
  } else if (!is_known(own) || heads % own == 0) {
    leading[axis] = 1;
  }
  return leading;
}

void check_mask(const Operands& op, const Shape& scores) {
  if (op.dtype(kMask) != DType::boolean && op.dtype(kMask) != DType::float32) {
    fail(Code::dtype, "'mask' must be bool or float32, but is ", op.dtype(kMask));
  }
  const std::optional<Shape> both = broadcast(scores, op.shape(kMask));
  if (both && unify(*both, scores)) return;
  fail(Code::shape, op.describe(kMask), " does not broadcast to the scores, of shape ", scores);
}

ValueTypes infer(const Operands& op) {
  const Shape query = op.float_shape(kQuery, 2);
  const Shape key = op.float_shape(kKey, 2);
  const Shape value = op.float_shape(kValue, 2);
  const int steps_axis = query.rank() - 2;
  std::optional<Shape> leading = query.axes(0, steps_axis);
  for (const int input : {kKey, kValue}) {
    leading = op.rank(input) == query.rank() ? broadcast(*leading, leading_axes(op, input))
                                             : std::nullopt;
    if (!leading) {
      fail(Code::shape, op.describe(kQuery), ", ", op.describe(kKey), " and ", op.describe(kValue),
           " must have equally many axes, of which all but the last two broadcast",
           query.rank() > 3 ? ", or are heads that divide the query's" : "");
    }
  }
  if (!unify(query.back(), key.back())) {
    fail(Code::shape, op.describe(kQuery), " and ", op.describe(kKey),
         " must have equally many features");
  }
  if (!unify(key[steps_axis], value[steps_axis])) {
    fail(Code::shape, op.describe(kKey), " and ", op.describe(kValue),
         " must have equally many steps");
  }
  const Shape result = leading->followed_by({query[steps_axis], value.back()});
  infer_lengths(op, kLengths, kKey, key, steps_axis);
  infer_lengths(op, kLengths, kValue, value, steps_axis);
  infer_lengths(op, kLengths, kQuery, result, steps_axis);
  if (op.has(kMask)) check_mask(op, leading->followed_by({query[steps_axis], key[steps_axis]}));
  scale_of(op);
  if (op.attributes().has("softcap")) {
    const double cap = op.attributes().number("softcap");
    if (!std::isnormal(static_cast<float>(cap)) || cap < 0) {
      fail(Code::value, "softcap must be positive and finite, not ", cap);
    }
  }
  require_probability(op.attributes(), "dropout");
  return floats(result);
}

// a @ b, or a @ b.T. The heads of `a` that share one of b's are multiplied as one tall matrix, so
// b is neither repeated nor read twice.
Term product_by_heads(Term a, Term b, bool transpose_b) {
  const auto product = [&](Term left) {
    if (!transpose_b) return emit("matmul", {left, b});
    return emit("gemm", {left, b, Term()}, {{"transpose_a", false}, {"transpose_b", true}});
  };
  const int axis = a.rank() - 3;
  if (axis < 1) return product(a);
  const int64_t heads = a.shape()[axis];
  const int64_t own = b.shape()[axis];
  if (heads == 1 || own == 1 || always_equal({heads}, {own})) return product(a);

  const Term fewer = arithmetic("minimum", extent(a, axis), extent(b, axis));
  const Term groups = arithmetic("maximum", fewer, fewer.scalar(1));
  const Term sharing = extent(a, axis) / groups;
  const Term rows = extent(a, axis + 1);
  const Term y = product(
      reshape(a, concatenate({extents(a, 0, axis), groups, sharing * rows, extent(a, axis + 2)})));
  return reshape(
      y, concatenate({extents(y, 0, axis), extent(y, axis) * sharing, rows, extent(y, axis + 2)}));
}

// Whether each query sees no step at all, as (..., queries or 1, 1). It is found from the bias,
// which is usually the same for all heads, and so much smaller than the scores.
Term sees_nothing(Term bias, Term scores, Term lengths, bool causal) {
  const Term zero = bias.scalar(0);
  Term seen = emit("where", {emit("equal", {bias, bias.scalar(-HUGE_VAL)}), zero, bias.scalar(1)});
  if (seen.rank() == 0) seen = unsqueeze(seen, 0);
  const int last = scores.rank() - 1;
  if (causal) {
    const Term earlier = emit("less_equal", {positions(scores, last), positions(scores, last - 1)});
    seen = emit("where", {earlier, seen, zero});
  }
  if (lengths) {
    while (lengths.rank() < scores.rank()) lengths = unsqueeze(lengths, -1);
    seen = emit("where", {emit("less", {positions(scores, last), lengths}), seen, zero});
  }
  return emit("equal", {emit("sum", {seen}, {{"axis", -1}, {"keepdims", true}}), zero});
}

Terms lower(const Lowering& op) {
  const int steps_axis = op.rank(kKey) - 2;
  const Term lengths = checked_lengths(op.input(kLengths), op.input(kKey), steps_axis);

  // A weight of zero does not stop a NaN, so the padding of whatever is multiplied by weights is
  // cleared: that of the values and, in the backward pass, that of the keys.
  const Term value = without_padding(op.input(kValue), lengths, steps_axis);
  Term key = op.input(kKey);
  if (op.emitter().differentiating()) key = without_padding(key, lengths, steps_axis);

  Term query = op.input(kQuery);
  if (const double scale = scale_of(op); scale != 1) query = query * query.scalar(scale);
  Term scores = product_by_heads(query, key, true);
  if (op.attributes().has("softcap")) {
    const Term cap = scores.scalar(op.attributes().number("softcap"));
    scores = emit("tanh", {scores / cap}) * cap;
  }

  // A query that sees nothing is left unmasked, so that no NaN arises, and its result is cleared.
  const bool causal = op.attributes().flag("causal");
  Term blind;
  if (Term bias = op.input(kMask)) {
    const Term zero = scores.scalar(0);
    if (bias.dtype() == DType::boolean) bias = emit("where", {bias, zero, zero.scalar(-HUGE_VAL)});
    blind = sees_nothing(bias, scores, lengths, causal);
    scores = scores + emit("where", {blind, zero, bias});
  }
  const Term weights = emit("masked_softmax", {scores, lengths},
                            {{"axis", -1}, {"logarithm", false}, {"causal", causal}});
  const Term y =
      product_by_heads(drop_out(op, weights, op.attributes().number("dropout")), value, false);
  return {blind ? emit("where", {blind, y.scalar(0), y}) : y};
}

}  // namespace

void add_attention(Table& table) {
  using enum AttributeType;
  table.push_back(
      {.name = "attention",
       .doc = "Scaled dot-product attention: `softmax(query @ key.T * scale) @ value`.\n"
              "The result is (..., queries, value_features). The leading axes, such as (batch,) or "
              "(batch, heads), broadcast. With four axes or more, the key and the value may also "
              "have fewer heads than the query: with a quarter as many, each serves four "
              "neighbouring ones. A query that sees no step gives zeros.",
       .inputs = {{"query", kRequired, "Of shape (..., queries, features)."},
                  {"key", kRequired, "Of shape (..., steps, features)."},
                  {"value", kRequired, "Of shape (..., steps, value_features)."},
                  {"lengths", kOptional,
                   "Of shape (batch,). Keys and values past a length are ignored, even if NaN."},
                  {"mask", kOptional,
                   "It broadcasts to (..., queries, steps). A bool one is true where a query sees "
                   "a step, and a float32 one is added to the scores."}},
       .attributes = {optional_attribute("scale", number, "By default, `1 / sqrt(features)`."),
                      {"causal", boolean, 0, "Whether query i sees only the steps up to i."},
                      {"dropout", number, 0.0,
                       "The probability with which training drops each weight."},
                      optional_attribute("softcap", number,
                                         "Makes each score `softcap * tanh(score / softcap)`, "
                                         "before the mask.")},
       .order = "query, key, value, *",
       .additions = {"mask, softcap"},
       .infer = infer,
       .lower = lower});
}

}  // namespace hr::ops
