// Scaled dot-product attention. It lowers to `attend`, which reads heads where they lie. That op
// gives its result, and its gradients, as (batch, steps, heads, features), which is how the layers
// around it hold them. So the transposes that split and merge heads copy nothing.
#include "kernels/attention.hpp"

#include <cmath>
#include <numeric>

#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"

namespace hr::ops {
namespace {

constexpr int kQuery = 0, kKey = 1, kValue = 2, kLengths = 3, kMask = 4, kOffset = 5;
constexpr int kY = 6, kNormalizers = 7, kOutputGradient = 8;

static_assert(kMaxHeadAxes + 2 == kMaxRank);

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

void check_causal_offset(const Operands& op, const Shape& leading) {
  if (!op.attributes().flag("causal")) fail(Code::value, "'causal_offset' needs causal to be set");
  op.require_integers(kOffset);
  const Shape batch = leading.rank() > 0 ? Shape{leading[0]} : Shape{1};
  const std::optional<Shape> both = broadcast(batch, op.shape(kOffset));
  if (both && unify(*both, batch)) return;
  fail(Code::shape, op.describe(kOffset), " must be one number, or one for each sequence in ",
       op.describe(kQuery));
}

// Checks the inputs, and gives the result's axes but for the last two.
Shape infer_heads(const Operands& op) {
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
  if (op.has(kOffset)) check_causal_offset(op, *leading);
  return *leading;
}

// The shape of a matrix for each head, with as many rows and columns as these two inputs have.
Shape matrices(const Operands& op, int rows, int columns) {
  return infer_heads(op).followed_by({op.shape(rows)[op.rank(rows) - 2], op.shape(columns).back()});
}

ValueTypes infer(const Operands& op) {
  const Shape result = matrices(op, kQuery, kValue);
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

// Both swap the axes of the heads and of the steps. With fewer than four axes there are no heads.
Shape interleave(Shape shape) {
  if (shape.rank() >= 4) std::swap(shape[shape.rank() - 3], shape[shape.rank() - 2]);
  return shape;
}

Term interleave(Term x) {
  if (x.rank() < 4) return x;
  Integers axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[x.rank() - 3], axes[x.rank() - 2]);
  return emit("transpose", {x}, {{"axes", axes}});
}

Terms lower(const Lowering& op) {
  const Attributes& given = op.attributes();
  const Term key = op.input(kKey);
  const Term offset = op.has(kOffset) ? cast(op.input(kOffset), DType::int64) : Term();
  return {interleave(
      emit("attend",
           {op.input(kQuery), key, op.input(kValue),
            checked_lengths(op.input(kLengths), key, key.rank() - 2), op.input(kMask), offset},
           {{"scale", scale_of(op)},
            {"causal", given.flag("causal")},
            {"softcap", given.has("softcap") ? given.number("softcap") : 0.0},
            {"dropout", op.emitter().training() ? given.number("dropout") : 0.0},
            {"stream", op.random_stream(0)},
            {"training", op.emitter().differentiating()}}))};
}

// ---- The primitives

// The result and, in training, the normalizers.
ValueTypes infer_forward(const Operands& op) {
  const Shape y = matrices(op, kQuery, kValue);
  ValueTypes types = floats(interleave(y));
  if (op.attributes().flag("training")) {
    types.push_back({DType::float32, y.axes(0, y.rank() - 2).followed_by({2, y[y.rank() - 2]})});
  }
  return types;
}

// For each head, the gradients of the query, the key, the value and, if it is asked for, the mask.
ValueTypes infer_backward(const Operands& op) {
  ValueTypes types;
  for (const int input : {kQuery, kKey, kValue}) {
    types.push_back({DType::float32, interleave(matrices(op, input, input))});
  }
  if (op.attributes().flag("mask_gradient")) {
    Shape scores = matrices(op, kQuery, kKey);
    scores[scores.rank() - 1] = op.shape(kKey)[scores.rank() - 2];
    types.push_back({DType::float32, scores});
  }
  return types;
}

// The strides that the launch follows: the input's own if the kernel takes them, else a copy's.
Strides usable_strides(Binder& op, int input) {
  const Shape shape = op.shape(input);
  const Strides& own = op.strides(input);
  const int last = shape.rank() - 1;
  bool usable = std::ranges::none_of(own, [](int64_t stride) { return stride < 0; });
  if (input == kMask) {
    usable = usable && (last < 0 || shape[last] == 1 || own[last] <= 1);
  } else {
    usable = usable && (shape[last] == 1 || own[last] == 1) &&
             (shape[last - 1] == 1 || own[last - 1] >= shape[last]);
  }
  return usable ? op.follow_strides(input) : contiguous_strides(shape);
}

// `shape` has as many axes as the scores, and `strides` are 0 where it has 1.
HeadMatrices matrices_of(const Attention& attention, const Shape& shape, const Strides& strides) {
  HeadMatrices matrices{.row_stride = strides[attention.rank]};
  for (int axis = 0; axis < attention.rank; ++axis) {
    matrices.stride[axis] = strides[axis];
    matrices.sharing[axis] = attention.heads > 0 ? attention.extent[axis] / shape[axis] : 1;
  }
  return matrices;
}

// All but the pointers. `products` is the number of matrix products that the pass amounts to, for
// keys and for values.
Attention geometry(Binder& op, double key_products, double value_products) {
  const Shape leading = infer_heads(op);
  const int rank = leading.rank();
  Attention attention{.rank = rank,
                      .heads = leading.count(),
                      .queries = op.shape(kQuery)[rank],
                      .steps = op.shape(kKey)[rank],
                      .features = op.shape(kKey).back(),
                      .value_features = op.shape(kValue).back(),
                      .causal = op.attributes().flag("causal"),
                      .scale = static_cast<float>(op.attributes().number("scale")),
                      .softcap = static_cast<float>(op.attributes().number("softcap")),
                      .dropout = static_cast<float>(op.attributes().number("dropout")),
                      .random_stream = static_cast<uint64_t>(op.attributes().integer("stream")),
                      .interleaved = rank >= 2 ? leading.back() : 1};
  std::ranges::copy(leading, attention.extent);
  for (const auto& [input, matrices] :
       {std::pair(kQuery, &attention.query), {kKey, &attention.key}, {kValue, &attention.value}}) {
    const Shape shape = op.shape(input);
    *matrices =
        matrices_of(attention, shape, broadcast_strides(shape, usable_strides(op, input), shape));
    matrices->row_stride = std::max(matrices->row_stride, shape.back());
  }
  if (op.has(kMask)) {
    const Shape scores = leading.followed_by({attention.queries, attention.steps});
    const Strides strides = broadcast_strides(op.shape(kMask), usable_strides(op, kMask), scores);
    attention.mask = matrices_of(attention, scores, strides);
    attention.mask_step_stride = strides[rank + 1];
  }
  const auto heads_for_each = [&](int input) {
    return op.has(input) && attention.heads > 0 ? attention.heads / op.shape(input).count() : 1;
  };
  attention.heads_per_length = heads_for_each(kLengths);
  attention.heads_per_offset = heads_for_each(kOffset);

  op.binding.random = attention.dropout > 0;
  op.binding.work.operations = 2 * static_cast<double>(attention.heads * attention.queries) *
                               static_cast<double>(attention.steps) *
                               (key_products * static_cast<double>(attention.features) +
                                value_products * static_cast<double>(attention.value_features));
  return attention;
}

Attention with_operands(Attention attention, const Frame& frame) {
  attention.query.data = frame.in(kQuery);
  attention.key.data = frame.in(kKey);
  attention.value.data = frame.in(kValue);
  attention.mask.data = frame.in(kMask);
  attention.lengths = frame.in(kLengths);
  attention.causal_offsets = frame.in(kOffset);
  attention.random_key = frame.random_key();
  return attention;
}

Launch bind_forward(Binder& op) {
  op.binding.narrowable = {.operands = Narrowable::at({kQuery, kKey, kValue}),
                           .outputs = Narrowable::at({0})};
  return
      [sizes = geometry(op, 1, 1), saves = op.attributes().flag("training")](const Frame& frame) {
        kernel::attention(frame, with_operands(sizes, frame), frame.out(0),
                          saves ? frame.out(1) : nullptr);
      };
}

Launch bind_backward(Binder& op) {
  op.binding.narrowable = {Narrowable::at({kQuery, kKey, kValue, kOutputGradient}),
                           Narrowable::at({kY}), Narrowable::at({kQuery, kKey, kValue})};
  return [sizes = geometry(op, 2, 2),
          of_mask = op.attributes().flag("mask_gradient")](const Frame& frame) {
    kernel::attention_gradient(frame, with_operands(sizes, frame),
                               {.y = frame.in(kY),
                                .normalizers = frame.in(kNormalizers),
                                .dy = frame.in(kOutputGradient),
                                .dquery = frame.out(kQuery),
                                .dkey = frame.out(kKey),
                                .dvalue = frame.out(kValue),
                                .dmask = of_mask ? frame.out(3) : nullptr});
  };
}

// Sums an interleaved gradient over the heads that share one of `operand`'s.
Term sum_shared_heads(Term gradient, Term operand) {
  const int axis = gradient.rank() - 2;
  if (axis < 2 || always_equal({gradient.shape()[axis]}, {operand.shape()[axis]})) return gradient;
  const Term own = extent(operand, axis);
  const Term sharing = extent(gradient, axis) / arithmetic("maximum", own, own.scalar(1));
  const Term features = extent(gradient, axis + 1);
  const Term rows = flatten(gradient, 0, axis - 1);
  const Term groups = reshape(rows, concatenate({extent(rows, 0), own, sharing, features}));
  return reshape(emit("sum", {groups}, {{"axis", 2}}),
                 concatenate({extents(gradient, 0, axis), own, features}));
}

void gradient(Backprop& op) {
  Terms inputs;
  for (int input = kQuery; input <= kOffset; ++input) inputs.push_back(op.input(input));
  inputs.insert(inputs.end(), {op.output(0), op.output(1), op.output_gradient()});
  Attributes attributes = op.attributes();
  attributes.set("mask_gradient", op.wants(kMask));
  const Terms gradients = emit_all("attend_gradient", inputs, attributes);
  for (const int input : {kQuery, kKey, kValue}) {
    if (!op.wants(input)) continue;
    const Term operand = interleave(op.input(input));
    op.give(input, interleave(sum_to(sum_shared_heads(gradients[input], operand), operand)));
  }
  if (op.wants(kMask)) op.give(kMask, sum_to(gradients[3], op.input(kMask)));
}

void add_primitives(Table& table) {
  using enum AttributeType;
  Op op{.name = "attend",
        .inputs = {{"query"},
                   {"key"},
                   {"value"},
                   {"lengths", kOptional},
                   {"mask", kOptional},
                   {"causal_offset", kOptional}},
        .attributes = {{"scale", number},
                       {"causal", boolean},
                       {"softcap", number},
                       {"dropout", number},
                       {"stream", integer},
                       {"training", boolean}},
        .internal = true,
        .traits = {Trait::random},
        .infer = infer_forward,
        .bind = bind_forward,
        .gradient = gradient};
  table.push_back(op);

  op.name = "attend_gradient";
  op.inputs.insert(op.inputs.end(), {{"y"}, {"normalizers"}, {"dy"}});
  op.attributes.push_back({"mask_gradient", boolean});
  op.infer = infer_backward;
  op.bind = bind_backward;
  op.gradient = nullptr;
  table.push_back(op);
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
                   "a step, and a float32 one is added to the scores."},
                  {"causal_offset", kOptional,
                   "An integer, or one for each sequence: the step at which the first query "
                   "stands. With `causal`, query i then sees the steps up to `i + causal_offset`. "
                   "When decoding, it is the number of steps that were in the cache before.",
                   InputSpec::Literal::integers}},
       .attributes = {optional_attribute("scale", number, "By default, `1 / sqrt(features)`."),
                      {"causal", boolean, 0, "Whether query i sees only the steps up to i."},
                      {"dropout", number, 0.0,
                       "The probability with which training drops each weight."},
                      optional_attribute("softcap", number,
                                         "Makes each score `softcap * tanh(score / softcap)`, "
                                         "before the mask.")},
       .order = "query, key, value, *",
       .additions = {"mask, softcap, causal_offset"},
       .infer = infer,
       .lower = lower});
  add_primitives(table);
}

}  // namespace hr::ops
