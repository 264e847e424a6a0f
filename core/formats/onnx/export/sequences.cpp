// The ops that take lengths, but for the recurrent layers. SequenceMask may hold NaN, so it is
// always replaced, and never multiplied by zero.
#include <cmath>

#include "formats/onnx/export/node_export.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

// In all of these, an absent mask leaves nothing out.

Ref masked(NodeExport& op, Ref x, Ref valid, double filler = 0) {
  return valid ? op.add("Where", {valid, x, op.scalar(filler)}) : x;
}

Ref mask_of(NodeExport& op, Ref x, int rank, int lengths, int steps_axis) {
  return op.has(lengths) ? op.valid_steps(x, rank, lengths, steps_axis) : Ref();
}

Ref masked_softmax(NodeExport& op, Ref x, Ref valid, int axis) {
  return masked(op, op.add("Softmax", {masked(op, x, valid, -HUGE_VAL)}, {{"axis", axis}}), valid);
}

Refs softmax(NodeExport& op) {
  const int axis = op.axis("axis", op.rank(0));
  return {masked_softmax(op, op.input(0), mask_of(op, op.input(0), op.rank(0), 1, axis), axis)};
}

Refs log_softmax(NodeExport& op) {
  return {op.add("LogSoftmax", {op.input(0)}, {{"axis", op.axis("axis", op.rank(0))}})};
}

// The attention's key or value, with each head repeated for those of the query that share it.
Ref with_query_heads(NodeExport& op, int input) {
  const int axis = op.rank(0) - 3;
  const Ref x = op.input(input);
  if (axis < 1) return x;
  const int64_t heads = op.shape(0)[axis];
  const int64_t own = op.shape(input)[axis];
  if (heads == 1 || own == 1 || always_equal({heads}, {own})) return x;
  const Ref given = op.extent(x, axis);
  const Ref count = op.add("Max", {op.extent(op.input(0), axis), given});
  const Ref picks = op.add("Div", {op.add("Mul", {op.count_to(count), given}), count});
  return op.add("Gather", {x, picks}, {{"axis", axis}});
}

// Whether each query sees no step: `bias` is minus infinity wherever a step is `valid`.
Ref sees_nothing(NodeExport& op, Ref bias, Ref valid) {
  const Ref hidden = op.add("Equal", {bias, op.scalar(-HUGE_VAL)});
  const Ref seen = masked(op, op.cast(op.add("Not", {hidden}), DType::float32), valid);
  return op.add("Equal", {op.add("ReduceSum", {seen, op.integers({-1})}), op.scalar(0)});
}

Refs attention(NodeExport& op) {
  enum : uint8_t { kQuery, kKey, kValue, kLengths, kMask, kOffset };
  const Attributes& attributes = op.attributes();
  const int rank = op.rank(kQuery);
  const auto features = static_cast<double>(std::max<int64_t>(op.shape(kQuery).back(), 1));
  const double scale =
      attributes.has("scale") ? attributes.number("scale") : 1 / std::sqrt(features);
  const Ref query = op.add("Mul", {op.input(kQuery), op.scalar(scale)});
  Ref scores = op.add("MatMul", {query, op.swap_last_axes(with_query_heads(op, kKey), rank)});
  if (attributes.has("softcap")) {
    const Ref cap = op.scalar(attributes.number("softcap"));
    scores = op.add("Mul", {op.add("Tanh", {op.add("Div", {scores, cap})}), cap});
  }
  Ref valid = mask_of(op, scores, rank, kLengths, rank - 1);
  if (attributes.flag("causal")) {
    Ref rows = op.unsqueeze(op.count_to(op.extent(scores, rank - 2)), {1});
    if (op.has(kOffset)) {
      Integers by_sequence(rank, 1);
      by_sequence[0] = -1;
      const Ref steps = op.extent(scores, rank - 1);  // More hides no less, and could overflow.
      const Ref offset = op.add("Min", {op.int64_input(kOffset), steps});
      rows = op.add("Add", {rows, op.reshape(offset, by_sequence)});
    }
    const Ref earlier = op.add("LessOrEqual", {op.count_to(op.extent(scores, rank - 1)), rows});
    valid = valid ? op.add("And", {valid, earlier}) : earlier;
  }
  Ref blind;
  if (op.has(kMask)) {
    Ref bias = op.rank(kMask) > 0 ? op.input(kMask) : op.unsqueeze(op.input(kMask), {0});
    if (op.dtype(kMask) == DType::boolean) bias = masked(op, op.scalar(0), bias, -HUGE_VAL);
    blind = sees_nothing(op, bias, valid);
    scores = op.add("Add", {scores, op.add("Where", {blind, op.scalar(0), bias})});
  }
  Ref value = with_query_heads(op, kValue);
  value = masked(op, value, mask_of(op, value, rank, kLengths, rank - 2));
  const Ref y = op.add("MatMul", {masked_softmax(op, scores, valid, rank - 1), value});
  return {blind ? op.add("Where", {blind, op.scalar(0), y}) : y};
}

// ---- Losses and metrics

constexpr int kPrediction = 0, kTarget = 1, kLengths = 2;

// From one value for each position, of which there are `rank` axes.
Refs reduce(NodeExport& op, Ref each, int rank) {
  const std::string reduction =
      op.attributes().has("reduction") ? op.attributes().text("reduction") : "mean";
  const Ref valid = mask_of(op, each, rank, kLengths, 1);
  const Ref kept = masked(op, each, valid);
  const Settings to_scalar{{"keepdims", 0}};
  if (reduction == "none") return {kept};
  if (reduction == "mean" && !valid) return {op.add("ReduceMean", {kept}, to_scalar)};
  const Ref sum = op.add("ReduceSum", {kept}, to_scalar);
  if (reduction == "sum") return {sum};
  const Ref ones = op.add("Expand", {op.cast(valid, DType::float32), op.add("Shape", {each})});
  return {
      op.add("Div", {sum, op.add("Max", {op.add("ReduceSum", {ones}, to_scalar), op.scalar(1)})})};
}

bool has_probabilities(const Operands& op) { return op.dtype(kTarget) == DType::float32; }

Refs cross_entropy(NodeExport& op) {
  const int class_axis = op.rank(kPrediction) - 1;
  const Ref logarithms = op.add("LogSoftmax", {op.input(kPrediction)});
  Ref terms;
  if (has_probabilities(op)) {
    // A class that is masked by minus infinity adds nothing if its probability is 0.
    const Ref likely = op.add("Not", {op.add("Equal", {op.input(kTarget), op.scalar(0)})});
    const Ref unmasked = op.add("Greater", {logarithms, op.scalar(-HUGE_VAL)});
    const Ref counts = op.add("Or", {likely, unmasked});
    terms = op.add("Mul", {masked(op, logarithms, counts), op.input(kTarget)});
  } else {
    const Ref classes = op.count_to(op.extent(logarithms, class_axis));
    terms = masked(op, logarithms,
                   op.add("Equal", {classes, op.unsqueeze(op.int64_input(kTarget), {class_axis})}));
  }
  const Ref sums = op.add("ReduceSum", {terms, op.integers({class_axis})}, {{"keepdims", 0}});
  return reduce(op, op.add("Neg", {sums}), class_axis);
}

Refs accuracy(NodeExport& op) {
  const int class_axis = op.rank(kPrediction) - 1;
  const auto best = [&](int input) {
    return op.add("ArgMax", {op.input(input)}, {{"axis", class_axis}, {"keepdims", 0}});
  };
  const Ref hits =
      op.add("Equal",
             {best(kPrediction), has_probabilities(op) ? best(kTarget) : op.int64_input(kTarget)});
  return reduce(op, op.cast(hits, DType::float32), class_axis);
}

Refs mse_loss(NodeExport& op) {
  const Ref error = op.add("Sub", {op.input(kPrediction), op.input(kTarget)});
  return reduce(op, op.add("Mul", {error, error}), op.rank(kPrediction));
}

}  // namespace

void add_sequence_exporters(Exporters& table) {
  table["softmax"] = softmax;
  table["log_softmax"] = log_softmax;
  table["attention"] = attention;
  table["cross_entropy"] = cross_entropy;
  table["accuracy"] = accuracy;
  table["mse_loss"] = mse_loss;
}

}  // namespace hr::onnx
