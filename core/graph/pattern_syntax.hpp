// The language that rewrite rules are written in. A pattern is arithmetic over calls of ops, such
// as `x * sigmoid(x)`.
//
// - A sum matches in either order. A product matches in any order and grouping, and its numbers
//   count only through their product: `x / 2` is `0.5 * x`.
// - A number is a float32 constant with one element.
// - A name is any float32 value, and the same one wherever it recurs. Every pattern has an `x`, and
//   some other names say what they must be beside it: see `fits` in matching.cpp.
// - `eps` is a number that is not negative. In what a rule gives, it is that attribute of the op.
//   An op that is on both sides of a rule keeps its attributes.
// - A few calls stand for an op with certain attributes: see `kForms` in pattern_syntax.cpp.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/operands.hpp"

namespace hr {

struct Pattern {
  enum class Kind : uint8_t { number, variable, call, product };

  Kind kind = Kind::number;
  std::string name;             // Of a variable or a call.
  double number = 1;            // In a product, that of all its numbers.
  std::vector<Pattern> inputs;  // A call's arguments, or a product's other factors.
  bool divides = false;         // As a factor.
  const Op* op = nullptr;
  bool (*condition)(const Operands&) = nullptr;  // On the node that a call matches.
};

Pattern parse_pattern(std::string_view text);

}  // namespace hr
