// What the rules for If, Loop and Scan share. Their subgraphs become ordinary nodes: see
// graph/blocks.hpp.
#pragma once

#include <optional>

#include "formats/onnx/import/rule.hpp"
#include "formats/onnx/import/sequences.hpp"

namespace hr::onnx {

class Subgraphs {
 public:
  virtual ~Subgraphs() = default;

  // Adds a subgraph's nodes, and gives its outputs. One that comes of something unsupported is
  // absent.
  virtual Terms import(const GraphMessage& graph, const Terms& inputs) = 0;

  virtual Sequences& sequences() = 0;
};

// The attribute's graph, which must have this many outputs.
const GraphMessage& subgraph(const NodeView& node, std::string_view attribute, size_t outputs);

bool all_present(const Terms& terms);
void require_tensors(Subgraphs& subgraphs, const Terms& outputs);

// A condition or a count as a scalar, and its value if the file decides that.
Term one_element(Term x);
std::optional<int64_t> known_element(Term x);

}  // namespace hr::onnx
