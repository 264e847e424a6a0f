// What an op is. A composite op says what it is made of, with `lower`. A primitive says how it
// runs, with `bind`, and what its gradient is made of. Both say what they accept and give, with
// `infer`.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/attributes.hpp"
#include "graph/node.hpp"

namespace hr {

class Backprop;
class Binder;
class Frame;
class Lowering;
class Operands;
class Term;

using ValueTypes = std::vector<ValueType>;
using Terms = std::vector<Term>;

// A primitive's work for one set of shapes. Empty if there is none.
using Launch = std::function<void(const Frame&)>;

struct InputSpec {
  enum class Kind : uint8_t {
    required,
    optional,
    variadic,    // One or more. It comes last.
    shape_only,  // Its elements are not read, so they need not be kept, or even computed.
  };
  std::string_view name;
  Kind kind = Kind::required;
};

struct ParameterSpec {
  std::string name;  // After "<layer>.".
  Shape shape;
  Initializer initializer;
  bool statistic = false;  // As in Value.
};

struct Op {
  std::string_view name;
  std::vector<InputSpec> inputs;
  std::vector<AttributeSpec> attributes;
  int output_count = 1;      // Of an op that is not internal.
  bool internal = false;     // Only the compiler may use it, so it is no part of the API.
  bool elementwise = false;  // Its inputs broadcast, and the order of their axes does not matter.

  // Runs when the node is added, where extents may be unknown, and again for each set of shapes.
  std::function<ValueTypes(const Operands&)> infer;

  // A layer's own parameters, which become its last inputs.
  std::function<std::vector<ParameterSpec>(const Operands&)> parameters;

  std::function<Terms(const Lowering&)> lower;
  std::function<Launch(Binder&)> bind;

  // Without one, no gradient flows through the op.
  std::function<void(Backprop&)> gradient;

  // One element of output 0. It is asked for if that can have symbols, and the inputs whose
  // elements are read have them. What an op is lowered to must have it if the op does.
  std::function<Symbol(const Operands&, int64_t index)> evaluate;

  // Inputs past the declared ones are of the last one's kind.
  const InputSpec& input(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
};

// "softmax(x, lengths?; axis: int = -1) -> 1".
std::string to_string(const Op& op);

// Internal ones included.
std::span<const Op> all_ops();
const Op& find_op(std::string_view name);

}  // namespace hr
