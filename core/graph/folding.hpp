// Sizes and conditions that follow from shapes and constants, but not as symbols: through floats,
// matrices, or ops that have no `evaluate`. The compiler computes them with the host's kernels.
#pragma once

#include <map>

#include "graph/rewrite.hpp"

namespace hr {

class Folder {
 public:
  // Each rules out those before it.
  enum class Needs : uint8_t { nothing, shapes, data };

  explicit Folder(Emitter& emitter) : emitter_(emitter) {}

  // What a value's elements still depend on. If that is nothing, `id` becomes a value with symbols,
  // and all of them are known. The value's type must be able to have symbols.
  Needs settle(ValueId& id);

 private:
  struct Entry {
    Needs needs = Needs::nothing;
    Tensor value;  // If it needs nothing.
  };

  void visit(ValueId id, ValueIds& pending);
  Entry operand(const Node& node, size_t input) const;

  Emitter& emitter_;
  std::map<ValueId, Entry> entries_;
};

}  // namespace hr
