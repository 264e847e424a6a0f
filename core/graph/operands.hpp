#pragma once

#include <span>
#include <string>
#include <string_view>

#include "graph/node.hpp"
#include "graph/op.hpp"

namespace hr {

// A node, and the types of its inputs: as the graph knows them, or as they are in one call.
class Operands {
 public:
  // `types` is indexed by ValueId.
  Operands(const Node& node, const ValueTypes& types) : node_(node), types_(types) {}

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }

  int count() const { return static_cast<int>(node_.inputs.size()); }
  bool has(int input) const { return input < count() && node_.inputs[input] != kNoValue; }
  ValueType type(int input) const { return types_[node_.inputs[input]]; }
  DType dtype(int input) const { return types_[node_.inputs[input]].dtype; }
  Shape shape(int input) const { return types_[node_.inputs[input]].shape; }
  int rank(int input) const { return shape(input).rank(); }
  Shape output_shape(int output = 0) const { return types_[node_.outputs[output]].shape; }

  // "'x' of shape (2, 3)".
  std::string describe(int input) const;

  // The input's shape, once it is known to be float32 with `least_rank` axes or more.
  Shape float_shape(int input, int least_rank = 0) const;
  void require_same_dtype(int first, int second) const;
  void require_integers(int input) const;

  // The elements of an input that is a size, or its only one. They are all known when it is bound.
  Symbols symbols(int input) const;
  Symbol symbol(int input) const;

  // An attribute that counts axes from either end, as an index below `rank`.
  int axis(std::string_view attribute, int rank) const;

 private:
  std::string input_name(int input) const;

  const Node& node_;
  const ValueTypes& types_;
};

// "dense 'hidden'".
std::string to_string(const Node& node);

// The node's output types. From the second, an error's message starts with the node.
ValueTypes output_types_of(const Node& node, const ValueTypes& types);
ValueTypes infer_outputs(const Node& node, const ValueTypes& types);

}  // namespace hr
