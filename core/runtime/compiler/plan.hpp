// Binding: from a program and the shapes of one call to launches and a layout of memory.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/schedule/schedule.hpp"
#include "runtime/compiler/program.hpp"

namespace hr {

// A schedule whose buffers, but for the results, have places in one arena.
struct Plan : Schedule {
  struct Placement {
    ValueId value;
    int64_t offset;
  };

  int64_t arena_bytes = 0;
  std::vector<Placement> in_arena;
  int64_t random_key_offset = 0;  // If the schedule is random.
  double work = 0;  // The steps' operations and the bytes that they write, for the weight lock.
};

// Refuses an input whose dtype or shape is not as declared.
void check_input(std::string_view name, const ValueType& given, const ValueType& declared);

// `inputs` are the types of the program's inputs in this call.
ValueTypes infer_types(const Program& program, const ValueTypes& inputs);
Plan make_plan(const Program& program, const ValueTypes& inputs);

// As infer_types, for `types` that an earlier call has left: it infers only what follows from the
// inputs that differ. Returns, by ValueId, which types have changed. An error spoils them.
std::vector<bool> update_types(const Program& program, const ValueTypes& inputs, ValueTypes& types);

// As make_plan, given the types of all the values.
Plan plan_for_types(const Program& program, ValueTypes types);

}  // namespace hr
