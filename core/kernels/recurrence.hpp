// One direction of one recurrent layer: the kernels' arguments, and the arithmetic of its cells.
#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "kernels/functions.hpp"
#include "kernels/registry.hpp"

namespace hr {

struct QuantizedOperand;

// With a = W_ih x + b_ih and s = W_hh h + b_hh, cut into gates in PyTorch's order:
enum class Cell : uint8_t {
  tanh,  // h' = tanh(a + s)
  relu,  // h' = relu(a + s)
  lstm,  // (i, f, g, o) = a + s; c' = sigmoid(f) c + sigmoid(i) tanh(g); h' = sigmoid(o) tanh(c')
  gru,   // (r, z) = sigmoid(a + s); n = tanh(a_n + r s_n); h' = (1 - z) n + z h
  gru_reset_first,  // The same, but n = tanh(a_n + W_hn (r h) + b_hn).
};

HR_PORTABLE int gate_count(Cell cell) {
  return cell == Cell::lstm ? 4 : (cell == Cell::tanh || cell == Cell::relu ? 1 : 3);
}

// x and y are (batch, steps, features) if `batch_first`, and else (steps, batch, features). Nothing
// is read past a sequence's length, and y and dx are zero there. A reversed sequence starts at its
// own last step. A sequence without steps keeps its state. Any size but `hidden` may be zero.
struct Recurrence {
  Cell cell = Cell::lstm;
  bool reverse = false;
  bool batch_first = true;
  int64_t batch = 0;
  int64_t steps = 0;
  int64_t features = 0;  // Of x.
  int64_t hidden = 0;

  const float* x = nullptr;
  const int64_t* lengths = nullptr;  // (batch), or null. Any value is safe: see clamp_length.
  const float* weight_ih = nullptr;  // (gates * hidden, features)
  const float* weight_hh = nullptr;  // (gates * hidden, hidden)
  const float* bias_ih = nullptr;    // (gates * hidden). Both biases are null, or neither is.
  const float* bias_hh = nullptr;
  const float* h0 = nullptr;  // (batch, hidden), or null for zeros. So is c0, for an LSTM.
  const float* c0 = nullptr;

  // Only in the CPU's forward pass: either may stand in for its weight, with a section for each
  // gate.
  const QuantizedOperand* quantized_ih = nullptr;
  const QuantizedOperand* quantized_hh = nullptr;
};

// The floats that the forward pass may keep for the backward pass, for each step of each sequence:
// the gates and the states, each padded to a cache line. Their layout is the back end's own.
HR_PORTABLE int64_t saved_per_step(Cell cell, int64_t hidden) {
  const int64_t slots = cell == Cell::lstm ? 6 : (gate_count(cell) == 1 ? 2 : 5);
  return slots * ((hidden + 15) / 16 * 16) + 32;
}

struct RecurrenceResults {
  float* y = nullptr;
  float* h = nullptr;      // (batch, hidden), at each sequence's end.
  float* c = nullptr;      // The same, for an LSTM.
  float* saved = nullptr;  // (batch * steps, saved_per_step), or null if no backward pass follows.
};

// Any pointer but `saved` may be null: a gradient that comes in is then zero, and one that goes out
// is not wanted. Each has the shape of what it is the gradient of.
struct RecurrenceGradients {
  const float* saved = nullptr;
  const float* dy = nullptr;
  const float* dh = nullptr;
  const float* dc = nullptr;

  float* dx = nullptr;
  float* dweight_ih = nullptr;
  float* dweight_hh = nullptr;
  float* dbias_ih = nullptr;
  float* dbias_hh = nullptr;
  float* dh0 = nullptr;
  float* dc0 = nullptr;
};

// The row of x and of y that a sequence of `length` steps visits as its step number `step`.
HR_PORTABLE int64_t row_at_step(const Recurrence& layer, int64_t sequence, int64_t length,
                                int64_t step) {
  const int64_t time = layer.reverse ? length - 1 - step : step;
  return layer.batch_first ? sequence * layer.steps + time : time * layer.batch + sequence;
}

// `Math` and `Real` are as in functions.hpp.

template <class Real>
struct LstmGates {
  Real input;
  Real forget;
  Real candidate;
  Real output;
};

// Turns the sums into gates, and returns the next c.
template <class Math, class Real>
HR_PORTABLE Real lstm_remember(LstmGates<Real>& gates, Real c) {
  gates = {sigmoid<Math>(gates.input), sigmoid<Math>(gates.forget), Math::tanh(gates.candidate),
           sigmoid<Math>(gates.output)};
  return gates.forget * c + gates.input * gates.candidate;
}

// The same, but it advances `c`, and returns h.
template <class Math, class Real>
HR_PORTABLE Real lstm_step(LstmGates<Real>& gates, Real& c) {
  c = lstm_remember<Math>(gates, c);
  return gates.output * Math::tanh(c);
}

// Returns the gradients of the sums, and takes `dc` one step back.
template <class Math, class Real>
HR_PORTABLE LstmGates<Real> lstm_step_back(const LstmGates<Real>& gates, Real c_before, Real dh,
                                           Real& dc) {
  const auto [i, f, g, o] = gates;
  const Real squashed = Math::tanh(f * c_before + i * g);
  const Real total = dc + dh * o * (1.0F - squashed * squashed);
  dc = total * f;
  return {total * g * i * (1.0F - i), total * c_before * f * (1.0F - f), total * i * (1.0F - g * g),
          dh * squashed * o * (1.0F - o)};
}

template <class Real>
HR_PORTABLE Real gru_blend(Real update, Real candidate, Real h) {
  return candidate + update * (h - candidate);
}

// The gradients of the update gate's sum and of the candidate's, and what reaches h directly.
template <class Real>
struct GruSlopes {
  Real update;
  Real candidate;
  Real h;
};

template <class Real>
HR_PORTABLE GruSlopes<Real> gru_blend_back(Real update, Real candidate, Real h, Real dh) {
  const Real kept = dh * (1.0F - update);
  return {kept * (h - candidate) * update, kept * (1.0F - candidate * candidate), dh * update};
}

namespace kernel {

inline constinit Kernel<void(const Recurrence& layer, const RecurrenceResults& results)> recurrence{
    "recurrence"};
inline constinit Kernel<void(const Recurrence& layer, const RecurrenceGradients& gradients)>
    recurrence_gradient{"recurrence_gradient"};

}  // namespace kernel

}  // namespace hr
