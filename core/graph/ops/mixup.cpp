#include <cmath>

#include "base/ranges.hpp"
#include "graph/mixup_layers.hpp"
#include "graph/ops/augmentation.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kLabels = 1;

int64_t classes_of(const Operands& op) {
  const Attributes& attributes = op.attributes();
  const bool given = attributes.has("num_classes");
  const int64_t classes = given ? attributes.integer("num_classes") : kUnknown;
  if (given) require_at_least("num_classes", classes, 1);
  if (is_integer(op.dtype(kLabels)) && op.rank(kLabels) == 1) {
    if (!given) fail(Code::value, "labels that are class numbers need num_classes");
    return classes;
  }
  if (op.dtype(kLabels) != DType::float32 || op.rank(kLabels) != 2) {
    fail(Code::shape, op.describe(kLabels), ", which is ", op.dtype(kLabels),
         ", must be integers of shape (batch,) or float32 of shape (batch, classes)");
  }
  const std::optional<int64_t> both = unify(op.shape(kLabels)[1], classes);
  if (!both) fail(Code::shape, op.describe(kLabels), " does not have ", classes, " classes");
  return *both;
}

ValueTypes infer_mixup(const Operands& op) {
  constexpr double kLeastAlpha = 1e-6;
  constexpr double kLargestAlpha = 1e6;
  if (const double alpha = op.attributes().number("alpha");
      std::isnan(alpha) || alpha < kLeastAlpha || alpha > kLargestAlpha) {
    fail(Code::value, "alpha must be from ", kLeastAlpha, " to ", kLargestAlpha, ", not ", alpha);
  }
  if (op.dtype(kX) != DType::float32 && op.dtype(kX) != DType::uint8) {
    fail(Code::dtype, "'x' must be float32 or uint8, but is ", op.dtype(kX));
  }
  if (op.rank(kX) == 0) fail(Code::shape, op.describe(kX), " needs an axis for the batch");
  if (!op.has(kLabels))
    return {{DType::float32, op.shape(kX)}, {DType::float32, {op.shape(kX)[0]}}};
  const int64_t classes = classes_of(op);
  if (!unify(op.shape(kX)[0], op.shape(kLabels)[0])) {
    fail(Code::shape, op.describe(kX), " must have a row for each of ", op.describe(kLabels));
  }
  return {{DType::float32, op.shape(kX)}, {DType::float32, {op.shape(kLabels)[0], classes}}};
}

// Each row, mixed with the one before it. The first row's partner is the last.
Term mix(Term x, Term shares) {
  const Term partners = emit("take", {x, emit("arange", {extent(x, 0)}) - 1});
  const Term own = per_image(shares, x.rank());
  return cast(x, DType::float32) * own + cast(partners, DType::float32) * (own.scalar(1) - own);
}

Terms lower_mixup(const Lowering& op) {
  const Term x = op.input(kX);
  Term labels = op.input(kLabels);
  if (labels && labels.rank() == 1) {
    labels = emit("one_hot", {labels}, {{"num_classes", classes_of(op)}, {"dtype", "float32"}});
  }
  if (!op.emitter().training()) {
    const Term y = cast(x, DType::float32);
    return {y, labels ? labels : emit("broadcast_to", {y.scalar(1), extent(x, 0)})};
  }
  const Term shares =
      emit("draw_shares", {x},
           {{"alpha", op.attributes().number("alpha")}, {"stream", augmentation_stream(op)}});
  return {mix(x, shares), labels ? mix(labels, shares) : shares};
}

Launch bind_shares(Binder& op) {
  op.binding.random = true;
  return [alpha = op.attributes().number("alpha"), images = op.shape(kX)[0],
          stream = op.attributes().integer("stream")](const Frame& frame) {
    kernel::draw_shares(frame, alpha, images, frame.random_key(), stream, frame.out());
  };
}

}  // namespace

void add_mixup(Table& table) {
  using enum AttributeType;
  table.push_back(
      {.name = "mixup",
       .doc = "In training, blends each row of `x`, and its label, with the row before it.\n"
              "Both results are float32. Outside training they are `x` and the one-hot labels. See "
              "[Augmentation](../guides/augmentation.md).",
       .inputs = {{"x", kRequired, "(batch, ...), of float32 or uint8."},
                  {"labels", kOptional,
                   "Class numbers of shape (batch,), or probabilities of shape (batch, classes). "
                   "Without them, the second result is each row's own share, of shape (batch,)."}},
       .attributes = {optional_attribute("num_classes", integer, "Class numbers need it."),
                      {"alpha", number, 1.0, "A row's own share is drawn from Beta(alpha, alpha)."},
                      seed_attribute()},
       .order = "x, labels, num_classes, alpha, *",
       .results = "mixed, probabilities",
       .traits = {Trait::random},
       .infer = infer_mixup,
       .lower = lower_mixup});
  table.push_back({.name = "draw_shares",
                   .inputs = {{"x", kShapeOnly}},
                   .attributes = {{"alpha", number}, {"stream", integer}},
                   .internal = true,
                   .traits = {Trait::random},
                   .infer = [](const Operands& op) { return floats({op.shape(kX)[0]}); },
                   .bind = bind_shares});
}

}  // namespace hr::ops

namespace hr {

ValueIds add_mixup_layers(Graph& graph, OpCall call) {
  if (call.inputs.size() <= ops::kLabels || call.inputs[ops::kLabels] == kNoValue)
    return graph.apply(call);
  if (!call.attributes.has("seed")) {
    const auto is_mixup = [&](const Node& node) { return node.op->name == call.op; };
    call.attributes.set("seed", int64_t{-1} - std::ranges::count_if(graph.nodes(), is_mixup));
  }
  OpCall images = call;
  images.inputs.resize(1);
  if (call.name) *call.name += ".labels";
  ValueIds results;
  graph.add_atomically([&] { results = {graph.apply(images)[0], graph.apply(call)[1]}; });
  return results;
}

}  // namespace hr
