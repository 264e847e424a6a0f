#include "graph/traced.hpp"

#include <algorithm>

#include "graph/ops/families.hpp"

namespace hr {
namespace {

constexpr int kMostHops = 16;

// An axis of a value.
using Place = std::pair<ValueId, int64_t>;

// The extent that is element `index` of some integers, if they were only cut and joined from
// shapes.
std::optional<Place> measured_place(Traced integers, int64_t index) {
  for (int hop = 0; hop < kMostHops && integers.value.symbols(); ++hop) {
    if (integers.is("shape")) return Place(integers[0].value.id(), index);
    int input = 0;
    if (integers.is("concat")) {
      for (; index >= integers[input].value.shape()[0]; ++input) {
        index -= integers[input].value.shape()[0];
      }
    } else if (integers.is("slice") && integers.node->attributes.integer("step") == 1) {
      const Attributes& attributes = integers.node->attributes;
      const int64_t count = integers[0].value.shape()[0];
      const int64_t start = attributes.has("start") ? attributes.integer("start") : 0;
      index += start < 0 ? std::max<int64_t>(start + count, 0) : start;
    } else if (!integers.is_reshape()) {
      break;
    }
    integers = integers[input];
  }
  return std::nullopt;
}

// The earliest place that can be found with the same extent.
Place origin_of(Traced x, int64_t axis) {
  for (int hop = 0; hop < kMostHops; ++hop) {
    std::optional<Place> earlier;
    if (x.is("transpose")) earlier = {x[0].value.id(), ops::permutation(x.operands())[axis]};
    if (x.is("dynamic_reshape")) earlier = measured_place(x[1], axis);
    if (!earlier) break;
    x = Traced({x.value.builder(), earlier->first});
    axis = earlier->second;
  }
  return {x.value.id(), axis};
}

}  // namespace

std::optional<float> number_in(Term x) {
  const Shape shape = x.shape();
  if (x.dtype() != DType::float32 || std::ranges::count(shape, 1) != shape.rank()) {
    return std::nullopt;
  }
  const Emitter& emitter = emitter_of(x);
  // Taking the back end's layout gives a constant more axes, and transposes them.
  ValueId id = x.id();
  while (const Node* const view = emitter.producer(id)) {
    if (!view->op->has(Trait::permutes_axes) && view->op->name != "unsqueeze") return std::nullopt;
    id = view->inputs[0];
  }
  const Value& value = emitter.graph().value(id);
  if (value.origin != Value::Origin::constant) return std::nullopt;
  return *value.data.data<float>();
}

bool is_same_shape(const Shape& a, const Shape& b) {
  int open = 0;
  for (int axis = 0; axis < a.rank() && a.rank() == b.rank(); ++axis) {
    open += always_equal({a[axis]}, {b[axis]}) ? 0 : 1;
  }
  return a.rank() == b.rank() && open <= 1;
}

bool is_same_extent(const Traced& a, int a_axis, const Traced& b, int b_axis) {
  return always_equal({a.value.shape()[a_axis]}, {b.value.shape()[b_axis]}) ||
         origin_of(a, a_axis) == origin_of(b, b_axis);
}

}  // namespace hr
