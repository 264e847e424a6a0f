#include "graph/spelled_attention.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/ops/families.hpp"
#include "graph/traced.hpp"

namespace hr {
namespace {

// ---- Shapes

Shape matrix_of(const Shape& shape) { return shape.axes(shape.rank() - 2, shape.rank()); }

// Whether it is a reshape of only the axes before the last two.
bool regroups(const Traced& x) {
  return x.is_reshape() && x.value.rank() >= 2 && x[0].value.rank() >= 2 &&
         always_equal(matrix_of(x.value.shape()), matrix_of(x[0].value.shape()));
}

Term with_rank(Term x, int rank) {
  while (x.rank() < rank) x = unsqueeze(x, 0);
  return x;
}

// An operand of the matrices that `reshaped` regroups, regrouped in the same way.
Term regrouped(Term x, const Traced& reshaped) {
  const Term from = reshaped[0].value;
  const Term to = reshaped.value;
  x = emit("broadcast_to",
           {x, concatenate({extents(from, 0, from.rank() - 2), x.integers({1, 1})})});
  return reshape(x,
                 concatenate({extents(to, 0, to.rank() - 2), extents(x, x.rank() - 2, x.rank())}));
}

// ---- Keys and values

Integers swapping_last_two(int rank) {
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[rank - 2], axes[rank - 1]);
  return axes;
}

bool swaps_last_two(const Traced& x) {
  return x.is("transpose") && x.value.rank() >= 2 &&
         ops::permutation(x.operands()) == swapping_last_two(x.value.rank());
}

// x with its last two axes swapped. Where x was itself made so, that is undone.
Term transposed(const Traced& x) {
  if (swaps_last_two(x)) return x[0].value;
  const int rank = x.value.rank();
  // PyTorch merges the leading axes, transposes, and splits them again.
  if (regroups(x) && swaps_last_two(x[0]) && regroups(x[0][0])) {
    const Term source = x[0][0][0].value;
    if (is_same_shape(source.shape().axes(0, source.rank() - 2), x.value.shape().axes(0, rank - 2)))
      return source;
  }
  // A scale that is computed, or is a parameter.
  if (x.is("mul") && x[0].value.rank() == rank && x[1].value.shape() == Shape{1} &&
      !x[0].is("mul")) {
    return transposed(x[0]) * x[1].value;
  }
  return emit("transpose", {x.value}, {{"axes", swapping_last_two(rank)}});
}

// x without the copies, if its heads are each repeated so that there are `heads`:
// (..., own, 1, steps, features) is broadcast along its axis of 1, which is then merged.
Term shared_heads(const Traced& x, int64_t heads) {
  const int axis = x.value.rank() - 3;
  if (axis < 1 || !x.is_reshape() || !x[0].is("broadcast_to")) return x.value;
  const Shape repeated = x[0].value.shape();
  const Term source = x[0][0].value;
  if (repeated.rank() != axis + 4 || source.rank() != axis + 4 || source.shape()[axis + 1] != 1 ||
      !repeated.axes(axis, axis + 2).known() || repeated.axes(axis, axis + 2).count() != heads ||
      x.value.shape()[axis] != heads || heads == 0) {
    return x.value;
  }
  const Shape merged = repeated.axes(0, axis).followed_by({heads}).followed_by(matrix_of(repeated));
  if (!is_same_shape(merged, x.value.shape())) return x.value;
  Shape once = repeated;
  once[axis + 1] = 1;
  return squeeze(always_equal(once, source.shape()) ? source : slice(x[0].value, axis + 1, 0, 1),
                 axis + 1);
}

// A product by a weight is better left to a kernel that packs it once.
bool is_stored(Traced x) {
  while (x.is("transpose")) x = x[0];
  const Value::Origin origin = emitter_of(x.value).graph().value(x.value.id()).origin;
  return origin == Value::Origin::parameter || origin == Value::Origin::constant;
}

bool is_plain_product(const Operands& op) {
  return op.node().op->name == "gemm" && !op.attributes().flag("transpose_a") &&
         std::ranges::count(op.node().inputs, kNoValue) == op.count() - 2;
}

// ---- From the weights back to the query and the key

// Exporters write a few masks and reshapes at most. The limit keeps the search short.
constexpr int kDeepest = 8;

struct Parts {
  Term query;
  Term key;
  Term mask;  // Added to the scores.
  double scale = 1;
  std::optional<double> softcap;
  const Node* dropout = nullptr;
  std::vector<const Node*> nodes;  // Whose work the op takes over.
};

using Found = std::optional<Parts>;

Found through(const Traced& x, Found parts) {
  if (parts) parts->nodes.push_back(x.node);
  return parts;
}

Found through_reshape(const Traced& x, Found parts) {
  if (!parts) return parts;
  for (Term* each : {&parts->query, &parts->key, &parts->mask}) {
    if (*each) *each = regrouped(*each, x);
  }
  return through(x, std::move(parts));
}

// What is left of x without the numbers that multiply or divide it, which go into `scale`.
Traced unscaled(Traced x, double& scale, Parts& parts) {
  for (int depth = 0; depth < kDeepest && (x.is("mul") || x.is("div")); ++depth) {
    const int other = x.is("mul") && x[0].number() ? 1 : 0;
    const std::optional<float> number = x[1 - other].number();
    if (!number || x[other].value.rank() != x.value.rank()) break;
    scale = x.is("mul") ? scale * *number : scale / *number;
    parts.nodes.push_back(x.node);
    x = x[other];
  }
  return x;
}

Found read_scores(Traced x) {
  Parts parts;
  x = unscaled(x, parts.scale, parts);
  if (x.is("tanh")) {
    if (parts.scale <= 0 || !std::isnormal(static_cast<float>(parts.scale))) return std::nullopt;
    parts.softcap = parts.scale;
    parts.nodes.push_back(x.node);
    x = unscaled(x[0], parts.scale, parts);
  }
  if (x.node == nullptr || !is_plain_product(x.operands())) return std::nullopt;
  parts.query = unscaled(x[0], parts.scale, parts).value;
  const Traced right = unscaled(x[1], parts.scale, parts);
  if (is_stored(right)) return std::nullopt;
  const Term key = x.node->attributes.flag("transpose_b") ? right.value : transposed(right);
  parts.key = unscaled(Traced(key), parts.scale, parts).value;
  if (!std::isnormal(static_cast<float>(parts.scale))) return std::nullopt;
  return through(x, std::move(parts));
}

// The number to add to a score that a `where` replaces by `fill`. It must be so low that the sum
// forgets the score. The gradient does not forget it, which shows where a whole row is masked.
std::optional<float> masking_number(const Traced& fill, bool is_only_mask) {
  constexpr float kAbsorbing = -1e30F;
  constexpr float kVanishing = -1e9F;  // Alone, it gives the same weights as any lower number.
  const float number = fill.number().value_or(0);
  if (emitter_of(fill.value).differentiating() && number != -INFINITY) return std::nullopt;
  if (number <= (is_only_mask ? kVanishing : kAbsorbing)) return std::min(number, kAbsorbing);
  return std::nullopt;
}

// `outermost` says that no mask comes between x and the softmax.
Found read_masks(const Traced& x, int depth, bool outermost) {
  if (depth == kDeepest) return std::nullopt;
  if (regroups(x)) return through_reshape(x, read_masks(x[0], depth + 1, outermost));
  for (int side = 0; side < 2 && x.is("add"); ++side) {
    Found parts = read_masks(x[side], depth + 1, false);
    if (!parts) continue;
    parts->mask = parts->mask ? parts->mask + x[1 - side].value : x[1 - side].value;
    return through(x, std::move(parts));
  }
  if (!x.is("where")) return read_scores(x);
  const int kept = x[1].number() ? 2 : 1;
  const std::optional<float> fill = masking_number(x[3 - kept], outermost);
  Found parts = fill ? read_masks(x[kept], depth + 1, false) : std::nullopt;
  if (!parts || (parts->mask && !masking_number(x[3 - kept], false))) return std::nullopt;
  Terms inputs{x[0].value, x.value.scalar(*fill), x.value.scalar(*fill)};
  inputs[kept] = parts->mask ? parts->mask : x.value.scalar(0);
  parts->mask = emit("where", inputs);
  return through(x, std::move(parts));
}

// where(isnan(w), 0, w), with which PyTorch clears the rows that see nothing.
bool is_guard(const Traced& x) {
  if (!x.is("where") || x[1].number() != 0 || !x[0].is("equal") || x[0][1].number() != 0) {
    return false;
  }
  const Traced test = x[0][0];
  const ValueId weights = x[2].value.id();
  return test.is("equal_mask") && test.node->inputs == ValueIds{weights, weights};
}

Found read_weights(const Traced& x, int depth = 0) {
  if (depth == kDeepest) return std::nullopt;
  if (regroups(x)) return through_reshape(x, read_weights(x[0], depth + 1));
  if (is_guard(x)) {
    return through(x, through(x[0], through(x[0][0], read_weights(x[2], depth + 1))));
  }
  if (x.is("random_mask")) {
    Found parts = read_weights(x[0], depth + 1);
    if (!parts || std::exchange(parts->dropout, x.node) != nullptr) return std::nullopt;
    return through(x, std::move(parts));
  }
  if (!x.is("masked_softmax")) return std::nullopt;
  const Operands softmax = x.operands();
  if (softmax.has(1) || softmax.axis("axis", x.value.rank()) != x.value.rank() - 1 ||
      softmax.attributes().flag("logarithm")) {
    return std::nullopt;
  }
  return through(x, read_masks(x[0], 0, true));
}

// A spelled mask may have more rows or columns than the scores, but the op's may not. Unless the
// shapes rule that out, the query and the key are broadcast with it, which copies nothing.
void make_room_for_mask(Parts& parts) {
  const int last = parts.query.rank() - 1;
  const Term mask = with_rank(parts.mask, last + 1);
  const auto fits = [&](int axis, int64_t own) {
    return mask.shape()[axis] == 1 || always_equal({mask.shape()[axis]}, {own}) ||
           (is_known(own) && own != 1);
  };
  const Term one = mask.integers({1});
  for (int axis = 0; axis < last; ++axis) {
    if (fits(axis, parts.query.shape()[axis])) continue;
    parts.query = emit("broadcast_to", {parts.query, concatenate({extents(mask, 0, last), one})});
    break;
  }
  if (!fits(last, parts.key.shape()[last - 1])) {
    parts.key = emit("broadcast_to", {parts.key, concatenate({extent(mask, last), one})});
  }
}

}  // namespace

std::optional<Term> raise_attention(const Lowering& node) {
  static const Op& attention = find_op("attention");
  Emitter& emitter = node.emitter();
  if (!is_plain_product(node) || node.attributes().flag("transpose_b") ||
      emitter.is_lowering(attention) || is_stored(Traced(node.input(1)))) {
    return std::nullopt;
  }
  Found parts = read_weights(Traced(node.input(0)));
  if (!parts) return std::nullopt;

  const int rank = std::max(node.rank(0), node.rank(1));
  Term value = node.input(1);
  for (Term* each : {&parts->query, &parts->key, &value}) *each = with_rank(*each, rank);
  if (rank > 3) {
    const int64_t heads = parts->query.shape()[rank - 3];
    for (Term* each : {&parts->key, &value}) *each = shared_heads(Traced(*each), heads);
  }
  if (parts->mask) make_room_for_mask(*parts);

  Node raised{.op = &attention, .attributes = {{"scale", parts->scale}}, .outputs = {0}};
  if (parts->softcap) raised.attributes.set("softcap", *parts->softcap);
  if (parts->dropout != nullptr) {
    // The same numbers are drawn. See Lowering::random_stream.
    const Attributes& dropout = parts->dropout->attributes;
    raised.attributes.set("dropout", dropout.number("p"));
    raised.outputs = {static_cast<ValueId>(dropout.integer("stream") ^ emitter.step_key)};
  }
  const Terms inputs{parts->query, parts->key, value, Term(), parts->mask};
  const Traced result({emitter, emitter.emit(raised, ids_of(inputs)).front()});
  // The transpose is a view, which has no step to list the layers in.
  emitter.note_replaced((result.is("transpose") ? result[0] : result).value.id(), parts->nodes);
  return result.value;
}

}  // namespace hr
