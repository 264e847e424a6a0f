// ONNX and Headrace stack the gates of a recurrent layer's weights in different orders.
#pragma once

#include <string_view>

#include "graph/attributes.hpp"

namespace hr::onnx {

struct Gates {
  std::string_view onnx_op;
  std::string_view op;
  Integers in_onnx;  // Where ONNX has each of Headrace's gates.

  int64_t count() const { return std::ssize(in_onnx); }

  // An LSTM's (input, forget, cell, output) are ONNX's (input, output, forget, cell).
  static Gates lstm() { return {"LSTM", "lstm", {0, 2, 3, 1}}; }

  // Its peepholes' (input, forget, output) are ONNX's (input, output, forget).
  static Gates peepholes() { return {"LSTM", "lstm", {0, 2, 1}}; }

  // A GRU's (reset, update, new) are ONNX's (update, reset, new).
  static Gates gru() { return {"GRU", "gru", {1, 0, 2}}; }

  static Gates rnn() { return {"RNN", "rnn", {0}}; }
};

}  // namespace hr::onnx
