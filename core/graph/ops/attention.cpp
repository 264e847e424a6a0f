// Scaled dot-product attention: two products around a masked softmax.
#include <cmath>

#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

constexpr int kQuery = 0, kKey = 1, kValue = 2, kLengths = 3;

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

ValueTypes infer(const Operands& op) {
  const Shape query = op.float_shape(kQuery, 2);
  const Shape key = op.float_shape(kKey, 2);
  const Shape value = op.float_shape(kValue, 2);
  const int steps_axis = query.rank() - 2;
  std::optional<Shape> leading = query.axes(0, steps_axis);
  for (const int input : {kKey, kValue}) {
    leading = op.rank(input) == query.rank()
                  ? broadcast(*leading, op.shape(input).axes(0, steps_axis))
                  : std::nullopt;
    if (!leading) {
      fail(Code::shape, op.describe(kQuery), ", ", op.describe(kKey), " and ", op.describe(kValue),
           " must have equally many axes, of which all but the last two broadcast");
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
  scale_of(op);
  require_probability(op.attributes(), "dropout");
  return floats(result);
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
  const Term scores =
      emit("gemm", {query, key, Term()}, {{"transpose_a", false}, {"transpose_b", true}});
  const Term weights =
      emit("masked_softmax", {scores, lengths},
           {{"axis", -1}, {"logarithm", false}, {"causal", op.attributes().flag("causal")}});
  return {emit("matmul", {drop_out(op, weights, op.attributes().number("dropout")), value})};
}

}  // namespace

void add_attention(Table& table) {
  using enum AttributeType;
  table.push_back(
      {.name = "attention",
       .doc = "Scaled dot-product attention: `softmax(query @ key.T * scale) @ value`.\n"
              "The result is (..., queries, value_features). The leading axes, such as (batch,) or "
              "(batch, heads), broadcast.",
       .inputs = {{"query", kRequired, "Of shape (..., queries, features)."},
                  {"key", kRequired, "Of shape (..., steps, features)."},
                  {"value", kRequired, "Of shape (..., steps, value_features)."},
                  {"lengths", kOptional,
                   "Of shape (batch,). Keys and values past a length are ignored, even if NaN."}},
       .attributes = {optional_attribute("scale", number, "By default, `1 / sqrt(features)`."),
                      {"causal", boolean, 0, "Whether query i sees only the steps up to i."},
                      {"dropout", number, 0.0,
                       "The probability with which training drops each weight."}},
       .order = "query, key, value, *",
       .infer = infer,
       .lower = lower});
}

}  // namespace hr::ops
