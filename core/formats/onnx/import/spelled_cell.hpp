// Finds the arithmetic of an LSTM, a GRU or a plain recurrent cell in a loop's body.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/onnx/import/loop_body.hpp"

namespace hr::onnx {

// One gate's rows of weight_ih, weight_hh, bias_ih and bias_hh. The biases may be absent.
using GateWeights = std::array<Term, 4>;

// One of the loop's results, in terms of the cell.
struct CellResult {
  enum class Kind : uint8_t {
    fixed,    // A state that never changes.
    counter,  // A state that each step adds 1 to.
    c,        // The final c.
    h,        // The final h.
    last_h,   // Another state that takes each new h.
    all_h,    // The stack of each new h.
  };
  Kind kind = Kind::fixed;

  // For the last two: the state that a masked step gives in place of h. Without one, zeros.
  std::optional<size_t> filler;
};

struct SpelledCell {
  std::string_view op;
  Attributes attributes;  // The op's own.
  int64_t hidden = 0;
  std::vector<GateWeights> gates;  // In the op's order, and computed without the loop.
  Term x;                          // The step's input, in the body.
  Term mask;                       // Likewise, if there is one. Where it is false, the states stay.
  std::vector<size_t> states;      // Which of the loop's are h and c.
  std::vector<CellResult> results;
};

// Throws NoMatch unless that is all that the loop does.
SpelledCell find_cell(const LoopBody& body);

}  // namespace hr::onnx
