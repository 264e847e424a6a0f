// Random numbers and dropout. The model's seed decides them, so a node's own `seed` is not read.
#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {
namespace {

DType dtype_or(const NodeView& node, DType absent) {
  return node.find("dtype") != nullptr ? supported_dtype(node.at("dtype").integer()) : absent;
}

Term shifted(Term x, double amount) { return amount == 0 ? x : x + amount; }

Term uniform(const NodeImport& node, Term shape) {
  const double low = node.number("low", 0);
  return shifted(emit("rand", {shape}) * (node.number("high", 1) - low), low);
}

Term normal(const NodeImport& node, Term shape) {
  return shifted(emit("randn", {shape}) * node.number("scale", 1), node.number("mean", 0));
}

using Distribution = Term (*)(const NodeImport& node, Term shape);

Terms in_float_dtype(const NodeImport& node, Term noise, DType absent) {
  const DType dtype = dtype_or(node, absent);
  if (dtype != DType::float32 && dtype != DType::float64) {
    fail(Code::format, "its result must be a float, not ", dtype);
  }
  return {cast(noise, dtype)};
}

template <Distribution Draw>
Terms of_shape(const NodeImport& node) {
  const Term anchor(node.builder(), node.builder().add_scalar(0, DType::int64));
  const Term shape = anchor.integers(node.at("shape").integers());
  return in_float_dtype(node, Draw(node, shape), DType::float32);
}

template <Distribution Draw>
Terms like_input(const NodeImport& node) {
  const Term x = node.input(0);
  return in_float_dtype(node, Draw(node, extents(x, 0, x.rank())), x.dtype());
}

Terms bernoulli(const NodeImport& node) {
  const Term p = node.input(0);
  return {cast(emit("bernoulli", {cast(p, DType::float32)}), dtype_or(node, p.dtype()))};
}

// With Gumbel noise added, each logit is the largest as often as its softmax says.
Terms multinomial(const NodeImport& node) {
  const Term logits = cast(node.input(0), DType::float32);
  if (logits.rank() != 2) fail(Code::format, "its input must have two axes");
  const Term samples = logits.integers({node.integer("sample_size", 1)});
  const Term u = emit("rand", {concatenate({extent(logits, 0), samples, extent(logits, 1)})});
  // Half a step keeps the noise finite, so that a certain class always wins.
  const Term inside = emit("clip", {u, u.scalar(0x1p-25), Term()});
  const Term scores = unsqueeze(logits, 1) - emit("log", {-emit("log", {inside})});
  return {cast(emit("argmax", {scores}), dtype_or(node, DType::int32))};
}

// Whichever mode it was exported in, it is the layer, which acts in training steps.
Terms dropout(const NodeImport& node) {
  const Term x = node.input(0);
  const double p = node.has_input(1) ? node.fixed_number(1, "ratio") : node.number("ratio", 0.5);
  if (node.has_input(2)) node.fixed_input(2, "training_mode");
  if (!node.wants_output(1)) return {emit("dropout", {x}, {{"p", p}})};
  const Term ones = emit("broadcast_to", {x.scalar(1), extents(x, 0, x.rank())});
  const Term factors = emit("dropout", {ones}, {{"p", p}});
  const Term kept = cast(factors, DType::boolean);
  return {emit("where", {kept, x * factors, x.scalar(0)}),
          node.opset() < 10 ? cast(kept, x.dtype()) : kept};
}

}  // namespace

void add_noise_rules(Rules& rules) {
  rules.insert(rules.end(),
               {{"RandomUniform", {"dtype", "high", "low", "seed", "shape"}, of_shape<uniform>},
                {"RandomNormal", {"dtype", "mean", "scale", "seed", "shape"}, of_shape<normal>},
                {"RandomUniformLike", {"dtype", "high", "low", "seed"}, like_input<uniform>},
                {"RandomNormalLike", {"dtype", "mean", "scale", "seed"}, like_input<normal>},
                {"Bernoulli", {"dtype", "seed"}, bernoulli},
                {"Multinomial", {"dtype", "sample_size", "seed"}, multinomial},
                {"Dropout", {"ratio", "seed"}, dropout}});
}

}  // namespace hr::onnx
