// Finding where a NaN or an infinity comes from.
#pragma once

#include <optional>
#include <string>

#include "runtime/executor/model.hpp"

namespace hr {

struct NonFiniteReport {
  ValueId value;  // An input, a parameter, or a result of the layer that is at fault.
  bool backward;
  std::string message;
};

// "input", "parameter" or "layer".
const char* kind_name(const Value& value);

// Looks at all that the output `of` is computed from, and then at its backward pass if it is one
// number. Without `of` that is "loss", or else every output. It leaves the model as it was.
std::optional<NonFiniteReport> find_non_finite(const Model& model, const TensorMap& inputs,
                                               std::optional<std::string> of, bool training);

}  // namespace hr
