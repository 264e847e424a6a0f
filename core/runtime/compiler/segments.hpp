// Cutting a program into segments, so that a change of some shapes leaves the other plans valid.
#pragma once

#include <memory>
#include <vector>

#include "runtime/compiler/program.hpp"

namespace hr {

// Some of a program's steps, as a program with few values, which is quick to bind. Its graph only
// lists those values, so their types have to come from the whole program's.
struct Segment {
  std::unique_ptr<Program> program;
  ValueIds ids;         // By its own ValueId: that of the same value in the whole program.
  ValueIds last_reads;  // The whole program's values that nothing needs after this segment.
};

// By step: whether it has an input or an output that `values` marks.
std::vector<bool> steps_with(const Program& program, const std::vector<bool>& values);

// In the order in which they run. No segment has both a step that `varying` marks and one that it
// does not. Each of the program's results is a result of one of them.
std::vector<Segment> cut_into_segments(const Program& program, const std::vector<bool>& varying);

}  // namespace hr
