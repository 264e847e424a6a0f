#pragma once

#include <optional>
#include <vector>

#include "graph/schedule/values.hpp"

namespace hr {

// Elementwise primitives of one shape that read each other's results, on their way to one launch.
// Only the results that something else reads reach memory.
class Chain {
 public:
  struct Link {
    const Node* node;
    Formula formula;
    ValueIds operands;  // In the operation's order.
  };

  Chain(const Graph& graph, const ValueTable& values, Link link)
      : graph_(&graph), values_(&values), links_{std::move(link)} {}

  const std::vector<Link>& links() const { return links_; }
  bool gives(ValueId id) const { return find(id) != nullptr; }

  // Puts the links of `earlier` before these, if all then make one expression.
  bool take_over(const Chain& earlier);

  Schedule::Step finish() const;

  size_t last_joined = 0;  // How many steps there were when it last grew.

 private:
  struct Operands {
    ValueIds inputs;
    ValueIds numbers;  // Constants, which the expression holds itself.
    ValueIds outputs;
  };

  const Link* find(ValueId id) const;
  const Shape& shape() const { return values_->shape(links_.front().node->outputs[0]); }
  DType dtype() const { return links_.front().formula.dtype; }
  bool stays_in_register(const Link& link) const;
  Operands operands() const;

  const Graph* graph_;
  const ValueTable* values_;
  std::vector<Link> links_;
};

}  // namespace hr
