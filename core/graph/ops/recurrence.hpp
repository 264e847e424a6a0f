// What the recurrent layers are lowered to.
#pragma once

#include <optional>

#include "graph/ops/gate_functions.hpp"
#include "graph/rewrite.hpp"
#include "kernels/recurrence.hpp"

namespace hr::ops {

// One direction of one layer, as kernels/recurrence.hpp describes it. The states are (batch,
// hidden).
struct Sweep {
  Cell cell = Cell::lstm;
  bool reverse = false;
  bool batch_first = true;
  Term x;
  Term weight_ih;
  Term weight_hh;
  Term bias_ih;  // This and the rest may be absent.
  Term bias_hh;
  Term h0;
  Term c0;
  Term lengths;  // Checked.

  // The fused kernels have only the functions that `cell` implies, and none of the rest.
  GateFunctions functions;  // Of the gates, if it has any, of the candidate, and of an LSTM's c.
  std::optional<double> clip;
  bool input_forget = false;
  Term peephole;  // (3 * hidden): of the input, forget and output gates.
};

struct SweepResults {
  Term y;
  Term h;
  Term c;  // Of an LSTM.
};

// As one primitive.
SweepResults fused_sweep(const Sweep& sweep);

// As ordinary ops, cell by cell. The number of steps must be known, and not zero.
SweepResults unfused_sweep(const Sweep& sweep);

}  // namespace hr::ops
