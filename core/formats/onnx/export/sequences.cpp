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

// ---- The primitives that losses and metrics are lowered to

constexpr int kLogits = 0, kLabels = 1, kLabelLengths = 2;

Refs zero_padding(NodeExport& op) {
  const int axis = op.axis("axis", op.rank(0));
  return {masked(op, op.input(0), op.valid_steps(op.input(0), op.rank(0), 1, axis))};
}

Refs count_valid(NodeExport& op) {
  const Ref valid = op.cast(op.valid_steps(op.input(0), op.rank(0), 1, 1), DType::float32);
  const Ref ones = op.add("Expand", {valid, op.add("Shape", {op.input(0)})});
  return {op.add("ReduceSum", {ones}, {{"keepdims", 0}})};
}

Refs weigh_logarithms(NodeExport& op) {
  const Ref zero = op.scalar(0);
  const Ref product = op.add("Mul", {op.input(0), op.input(1)});
  return {op.add("Where", {op.add("Equal", {op.input(1), zero}), zero, product})};
}

Refs lookup(NodeExport& op) {
  return {op.add("Gather", {op.input(1), op.input(0)}, {{"axis", op.axis("axis", op.rank(1))}})};
}

Refs of_valid_labels(NodeExport& op, Ref each) {
  return {masked(op, each, mask_of(op, each, op.rank(kLabels), kLabelLengths, 1))};
}

// The labels in the padding may be anything, so they are compared, and not used as indices.
Refs label_loss(NodeExport& op) {
  const int class_axis = op.rank(kLabels);
  const Ref logarithms = op.add("LogSoftmax", {op.input(kLogits)});
  const Ref classes = op.count_to(op.extent(logarithms, class_axis));
  const Ref is_label = op.add("Equal", {classes, op.unsqueeze(op.input(kLabels), {class_axis})});
  const Ref sums =
      op.add("ReduceSum", {masked(op, logarithms, is_label), op.integers({class_axis})},
             {{"keepdims", 0}});
  return of_valid_labels(op, op.add("Neg", {sums}));
}

Refs label_hits(NodeExport& op) {
  const Ref best =
      op.add("ArgMax", {op.input(kLogits)}, {{"axis", op.rank(kLabels)}, {"keepdims", 0}});
  return of_valid_labels(op, op.cast(op.add("Equal", {best, op.input(kLabels)}), DType::float32));
}

Refs ctc_loss(const NodeExport& op) {
  fail(Code::value, to_string(op.node()), " cannot be exported, since ONNX has no such op; ",
       "save only the outputs that do not need it");
}

}  // namespace

void add_sequence_exporters(Exporters& table) {
  table["softmax"] = softmax;
  table["log_softmax"] = log_softmax;
  table["attention"] = attention;
  table["check_lengths"] = [](NodeExport& op) -> Refs { return {op.input(0)}; };
  table["zero_padding"] = zero_padding;
  table["count_valid"] = count_valid;
  table["weigh_logarithms"] = weigh_logarithms;
  table["lookup"] = lookup;
  table["label_loss"] = label_loss;
  table["label_hits"] = label_hits;
  table["ctc_loss"] = ctc_loss;
}

}  // namespace hr::onnx
