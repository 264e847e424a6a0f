// The ops that take lengths, but for the recurrent layers. SequenceMask may hold NaN, so it is
// always replaced, and never multiplied by zero.
#include <cmath>

#include "formats/onnx/export/node_export.hpp"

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

Refs attention(NodeExport& op) {
  enum : uint8_t { kQuery, kKey, kValue, kLengths };
  const Attributes& attributes = op.attributes();
  const int rank = op.rank(kQuery);
  const auto features = static_cast<double>(std::max<int64_t>(op.shape(kQuery).back(), 1));
  const double scale =
      attributes.has("scale") ? attributes.number("scale") : 1 / std::sqrt(features);
  const Ref query = op.add("Mul", {op.input(kQuery), op.scalar(scale)});
  const Ref scores = op.add("MatMul", {query, op.swap_last_axes(op.input(kKey), rank)});
  Ref valid = mask_of(op, scores, rank, kLengths, rank - 1);
  if (attributes.flag("causal")) {
    const Ref rows = op.unsqueeze(op.count_to(op.extent(scores, rank - 2)), {1});
    const Ref earlier = op.add("LessOrEqual", {op.count_to(op.extent(scores, rank - 1)), rows});
    valid = valid ? op.add("And", {valid, earlier}) : earlier;
  }
  const Ref value =
      masked(op, op.input(kValue), mask_of(op, op.input(kValue), rank, kLengths, rank - 2));
  return {op.add("MatMul", {masked_softmax(op, scores, valid, rank - 1), value})};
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
