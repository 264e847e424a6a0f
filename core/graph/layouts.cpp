#include "graph/layouts.hpp"

#include <algorithm>
#include <numeric>

#include "graph/ops/families.hpp"

namespace hr {
namespace {

// The channels-last value of which x is the transpose, if it is one.
Term channels_last_source(Term x) {
  const Node* producer = emitter_of(x).producer(x.id());
  if (producer == nullptr || !producer->op->has(Trait::permutes_axes)) return {};
  const Operands transpose(*producer, emitter_of(x).graph().types());
  if (x.rank() < 3 || ops::permutation(transpose) != axes_to(Layout::channels_first, x.rank())) {
    return {};
  }
  return {x.builder(), producer->inputs[0]};
}

bool awaits_transpose(Term x) { return x && emitter_of(x).is_in_api_layout(x.id()); }

// An operand that broadcasts against images of `rank`, for the same images in the own layout.
Term operand_in_own_layout(Term x, int rank) {
  if (x.rank() == 0) return x;
  while (x.rank() < rank) x = unsqueeze(x, 0);
  return to_own_layout(x);
}

// Makes `axis` count the axes of the own layout. A reduction must keep the axes that it names.
bool move_axes(Attributes& attributes, int rank) {
  const auto moved = [&](int64_t axis) {
    return axes_to(Layout::channels_first, rank)[normalize_axis(axis, rank)];
  };
  if (!attributes.has("keepdims")) {
    attributes.set("axis", moved(attributes.integer("axis")));
    return true;
  }
  if (!attributes.flag("keepdims") || !attributes.has("axis")) return false;
  Integers axes = attributes.integers("axis");
  std::ranges::transform(axes, axes.begin(), moved);
  attributes.set("axis", axes);
  return true;
}

}  // namespace

Integers axes_to(Layout layout, int rank) {
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  const auto first = layout == Layout::channels_last ? axes.begin() + 2 : axes.end() - 1;
  std::rotate(axes.begin() + 1, first, axes.end());
  return axes;
}

Term to_own_layout(Term x) {
  if (emitter_of(x).layout() == Layout::channels_first) return x;
  return emit("transpose", {x}, {{"axes", axes_to(Layout::channels_last, x.rank())}});
}

Term from_own_layout(Term x) {
  if (emitter_of(x).layout() == Layout::channels_first) return x;
  const Term y = emit("transpose", {x}, {{"axes", axes_to(Layout::channels_first, x.rank())}});
  if (channels_last_source(y)) emitter_of(x).note_api_layout(y.id());
  return y;
}

std::optional<Term> keep_layout(const Lowering& node) {
  const Op& op = *node.node().op;
  if (op.has(Trait::permutes_axes)) {
    const Term source = channels_last_source(node.input(0));
    if (source && ops::permutation(node) == axes_to(Layout::channels_last, source.rank())) {
      return source;
    }
    return std::nullopt;
  }
  if (!op.elementwise && !op.has(Trait::works_along_axis)) return std::nullopt;

  Terms inputs;
  int rank = 0;
  for (int index = 0; index < node.count(); ++index) {
    inputs.push_back(node.input(index));
    rank = std::max(rank, node.rank(index));
  }
  const auto is_image = [&](Term x) { return awaits_transpose(x) && x.rank() == rank; };
  if (std::ranges::none_of(inputs, is_image)) return std::nullopt;

  Attributes attributes = node.attributes();
  if (op.has(Trait::works_along_axis) && !move_axes(attributes, rank)) return std::nullopt;
  for (Term& input : inputs) input = operand_in_own_layout(input, rank);
  return from_own_layout(emit(op.name, inputs, attributes));
}

}  // namespace hr
