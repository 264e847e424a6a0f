// Control flow. A graph is flat: a `cond` picks between two values, and a loop is the nodes between
// a `begin_loop` and its `end_loop`. So cutting, including and saving a graph need to know nothing
// of either. This works out the nesting, for the compiler and for ONNX's subgraphs.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace hr {

inline constexpr int kDeepestNesting = 32;
inline constexpr int64_t kMostIterations = 10'000'000;

// The inputs of cond: the condition, and then a value for true and one for false.
inline constexpr int kBranchCondition = 0, kFirstBranch = 1;

// The inputs of begin_loop and end_loop. The former's outputs are the step and then the states.
inline constexpr int kLoopCount = 0, kLoopStep = 0, kLoopCondition = 1, kFirstLoopValue = 2;

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  // An ordinary node; or neighbouring conds of one condition, which share their branches; or a
  // loop's begin_loop and end_loop.
  std::vector<const Node*> nodes;

  // The branches for true and for false, or the loop's body: what nothing else needs.
  std::vector<Block> blocks;

  const Node& node() const { return *nodes.back(); }
  bool is_branch() const { return blocks.size() == 2; }
  bool is_loop() const { return blocks.size() == 1; }
};

// `nodes` are those that `roots` need, in the graph's order.
Block nest(const Graph& graph, std::span<const Node* const> nodes, const ValueIds& roots);

// A loop's two nodes.
struct Loop {
  const Node* begin;
  const Node* end;

  explicit Loop(const Statement& loop) : begin(loop.nodes[0]), end(loop.nodes[1]) {}
  Loop(const Node& first, const Node& last) : begin(&first), end(&last) {}

  ValueId step() const { return begin->outputs[0]; }
  size_t state_count() const { return begin->outputs.size() - 1; }
  bool can_stop_early() const { return end->inputs[kLoopCondition] != kNoValue; }

  // Each refuses what the loop must not do: run too long, change a state's extent on an axis that
  // is not `varying`, and stack values of different shapes.
  void require_iterations(int64_t count) const;
  void require_same_state(size_t state, const Shape& before, const Shape& after) const;
  void require_same_row(size_t value, const Shape& first, const Shape& later) const;
};

// The values that a loop's body, or its end_loop, reads from outside it.
ValueIds captures_of(const Statement& loop);

// What named extents are in one call, for the shape of a loop's stack when it takes no step.
class NamedExtents {
 public:
  void learn(const Shape& declared, const Shape& actual);

  // No rows of `row`. Extents that are still unknown are 0.
  Shape empty_stack(const Shape& row) const;

 private:
  std::map<int64_t, int64_t> extents_;
};

}  // namespace hr
