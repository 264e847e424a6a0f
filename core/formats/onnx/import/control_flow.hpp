// If, Loop and Scan. Their subgraphs become ordinary nodes: see graph/blocks.hpp.
#pragma once

#include <vector>

#include "formats/onnx/import/rule.hpp"
#include "formats/onnx/import/sequences.hpp"

namespace hr::onnx {

class Subgraphs {
 public:
  virtual ~Subgraphs() = default;

  // Adds a subgraph's nodes, and gives its outputs. One that comes of something unsupported is
  // absent.
  virtual Terms import(const GraphMessage& graph, const Terms& inputs) = 0;

  virtual Sequences& sequences() = 0;
};

// A value has one rank, but an If may give two: PyTorch writes `squeeze` so, on an axis whose
// extent it does not know. Only one branch is then kept, the first with which the rest of the model
// can be imported. These are the choices of one attempt, in the order in which it has met them.
class RankGuesses {
 public:
  bool keeps_then_branch();

  // After a failed attempt: whether there are other choices left to try.
  bool try_others();

 private:
  static constexpr int kMostAttempts = 16;

  std::vector<bool> choices_;
  size_t next_ = 0;
  int attempts_ = 1;
};

// Both arguments must outlive the rules.
Rules control_flow_rules(Subgraphs& subgraphs, RankGuesses& guesses);

}  // namespace hr::onnx
