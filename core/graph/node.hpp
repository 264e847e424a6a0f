// The parts that a graph is made of.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/attributes.hpp"
#include "graph/weights.hpp"
#include "tensor/quantized_tensor.hpp"
#include "tensor/tensor.hpp"

namespace hr {

struct Op;

using ValueId = int32_t;
using ValueIds = std::vector<ValueId>;

// An optional input that is left out.
inline constexpr ValueId kNoValue = -1;

// An integer that follows from shapes and constants alone. Until a call brings the shapes it may be
// unknown, and `value` is then the named extent that it equals, or kUnknown.
struct Symbol {
  int64_t value = kUnknown;
  bool known = false;

  bool operator==(const Symbol&) const = default;
};

using Symbols = std::vector<Symbol>;

// "3", "batch" or "?".
std::string to_string(Symbol symbol);

struct ValueType {
  DType dtype = DType::float32;
  Shape shape;
  std::optional<Symbols> symbols;  // The elements, if they are such integers. See symbols.hpp.

  bool operator==(const ValueType&) const = default;
};

struct Value {
  enum class Origin : uint8_t { input, parameter, constant, node };
  Origin origin = Origin::node;
  std::string name;
  Tensor data;  // On the host: a constant's elements, or a parameter's first ones.
  Initializer initializer;

  // A parameter that has no gradient, and that its layer moves at each training step instead.
  bool statistic = false;

  // A parameter that is trained, or has its gradient computed, only if it is asked for by name.
  bool frozen = false;

  // A parameter's elements, in place of `data`. To the ops that read it, it is still float32.
  std::shared_ptr<const QuantizedTensor> quantized;
};

// A parameter's elements as float32.
inline Tensor float_values(const Value& value) {
  return value.quantized ? widened(*value.quantized) : value.data;
}

struct Node {
  const Op* op = nullptr;
  std::string name;
  ValueIds inputs;  // One for each that the op declares, then a layer's parameters.
  Attributes attributes;
  ValueIds outputs;
  std::vector<std::string> absorbed;  // The other layers whose work fusion has given this node.

  // The module that an imported layer came from, if its name does not say: "encoder.layer.0".
  std::string scope;

  // Of a compiled step, by input: the weights that it reads as codes, and not as that value.
  std::map<int, const QuantizedTensor*> quantized;
};

}  // namespace hr
