// Binding: from a program and the shapes of one call to launches and a layout of memory.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "graph/launch.hpp"
#include "kernels/types.hpp"
#include "runtime/compiler/program.hpp"

namespace hr {

struct Plan {
  // A step's output 0 is finite if no element of these inputs passes the limit.
  struct Factors {
    std::vector<std::pair<ValueId, int64_t>> inputs;  // With their counts.
    float limit = 0;
  };

  struct Step {
    const Node* node;  // The program's.
    Launch launch;
    int64_t workspace_offset;
    Work work;
    Factors factors;  // Empty unless checking them beats checking the output.
  };

  struct Placement {
    ValueId value;
    int64_t offset;
  };

  struct Alias {
    ValueId value;
    ValueId owner;  // The value whose memory it is. That one is no alias.
  };

  struct Result {
    ValueType type;
    // The value that steps should write straight into the result's tensor. kNoValue if the result
    // is an input, a parameter or another result, and has to be copied.
    ValueId written = kNoValue;
  };

  std::vector<Step> steps;
  int64_t arena_bytes = 0;
  std::vector<Placement> in_arena;
  std::vector<Alias> aliases;
  std::vector<Result> results;  // As in the program.
  std::vector<std::string> fault_sites;

  [[noreturn]] void raise(const Fault& fault) const;
};

// `inputs` are the types of the program's inputs in this call.
ValueTypes infer_types(const Program& program, const ValueTypes& inputs);
Plan make_plan(const Program& program, const ValueTypes& inputs);

}  // namespace hr
