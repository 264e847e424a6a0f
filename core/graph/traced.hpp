// Looking back from a value at the primitives that gave it.
#pragma once

#include <optional>
#include <string_view>

#include "graph/rewrite.hpp"

namespace hr {

// The element of a float32 constant that has only one, whatever its axes.
std::optional<float> number_in(Term x);

// A value, and the primitive that gives it if there is one.
class Traced {
 public:
  explicit Traced(Term value) : value(value), node(emitter_of(value).producer(value.id())) {}

  bool is(std::string_view op) const { return node != nullptr && node->op->name == op; }
  bool is_reshape() const { return node != nullptr && node->op->has(Trait::reshapes); }
  Traced operator[](int input) const { return Traced({value.builder(), node->inputs[input]}); }
  Operands operands() const { return {*node, emitter_of(value).graph().types()}; }
  std::optional<float> number() const { return number_in(value); }

  Term value;
  const Node* node;
};

// Whether a reshape from one to the other changes nothing. The number of elements decides one
// extent.
bool is_same_shape(const Shape& a, const Shape& b);

}  // namespace hr
