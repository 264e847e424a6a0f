// The rules for If, in branches.cpp, and for Loop and Scan, in loops.cpp.
#pragma once

#include <vector>

#include "formats/onnx/import/subgraphs.hpp"

namespace hr::onnx {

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

// The arguments must outlive the rules.
Rule if_rule(Subgraphs& subgraphs, RankGuesses& guesses);
Rules loop_rules(Subgraphs& subgraphs);

}  // namespace hr::onnx
