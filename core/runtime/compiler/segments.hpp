// Cutting a program into segments, so that a change of some shapes leaves the other plans valid.
#pragma once

#include <memory>
#include <span>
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

// Of the program's `steps`, in the order in which they run. A step varies if `varying` marks one of
// its inputs or outputs, and no segment has both a step that does and one that does not. Each of
// the program's results is a result of one of them.
std::vector<Segment> cut_into_segments(const Program& program, std::span<const Node> steps,
                                       const std::vector<bool>& varying);

}  // namespace hr
