// Sizes and conditions that follow from shapes and constants, but not as symbols: through floats,
// matrices, or ops that have no `evaluate`. They are computed with the host's kernels.
#pragma once

#include <functional>
#include <map>

#include "graph/graph.hpp"

namespace hr {

class Emitter;

class Folder {
 public:
  // Each rules out those before it.
  enum class Needs : uint8_t { nothing, shapes, data };

  struct Folded {
    Needs needs = Needs::nothing;  // What the value's elements still depend on.
    Tensor value;                  // If that is nothing.
  };

  // `producer` gives null for a value that is an input to the nodes.
  Folder(const Graph& graph, const ValueTypes& types, std::function<const Node*(ValueId)> producer)
      : graph_(graph), types_(types), producer_(std::move(producer)) {}
  explicit Folder(const Emitter& emitter);

  const Folded& fold(ValueId id);

 private:
  void visit(ValueId id, ValueIds& pending);
  Folded operand(const Node& node, size_t input) const;

  const Graph& graph_;
  const ValueTypes& types_;
  std::function<const Node*(ValueId)> producer_;
  std::map<ValueId, Folded> folded_;
};

}  // namespace hr
