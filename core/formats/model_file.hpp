// Headrace's own file: safetensors with the graph in its metadata. docs/reference/formats.md
// defines it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/safetensors.hpp"
#include "graph/graph.hpp"

namespace hr {

// Version 2 adds quantized parameters. A file without any is written as version 1.
inline constexpr int64_t kFormatVersion = 2;

struct SavedModel {
  Graph graph;  // Each parameter has its values as `data` or as `quantized`.
  uint64_t seed = 0;
  uint64_t seeds_taken = 0;  // From it, by trainers and calls that draw dropout masks.

  // What a checkpoint adds, under any names. The file keeps them apart from the model's own.
  TensorMap state;
  Metadata settings;
};

// `state` may be on any device.
void write_model_file(Destination& destination, const SavedModel& model);

// Without `with_state`, a checkpoint's `state` is not read.
SavedModel read_model_file(const os::File& source, bool with_state);

struct Weights {
  std::vector<std::string> names;  // Of all that the file has.
  TensorMap values;                // Of those that are wanted, as float32.
};

// The weights in `saved` that `graph` has parameters for.
Weights weights_of(const Graph& saved, const Graph& graph);

// Reads the weights that `graph` has parameters for, from a model file or plain safetensors.
Weights read_weights(const os::File& source, const Graph& graph);

}  // namespace hr
