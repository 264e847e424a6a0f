#include "graph/traced.hpp"

#include <algorithm>

#include "graph/extents.hpp"

namespace hr {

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

}  // namespace hr
