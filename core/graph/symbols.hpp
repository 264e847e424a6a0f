// Integers that follow from shapes and constants alone, such as the new shape of a reshape. They
// are worked out along with the types, on the host, so no device is ever asked for them.
#pragma once

#include <cstdint>

#include "graph/node.hpp"

namespace hr {

inline constexpr int64_t kMostSymbols = 32;

// Whether it is an int64, int32 or bool scalar, or such a vector of at most kMostSymbols.
bool can_have_symbols(const ValueType& type);

// With the elements of `value`, which is on the host, if it can have them.
ValueType constant_type(const Tensor& value);

// The other way round. All the symbols are known.
Tensor tensor_of(const ValueType& type);

// The one element of a count or a condition, on any device.
int64_t read_integer(const Tensor& one);

Symbols symbols_of(const Shape& shape);

// Of a value that has one element, or `count` of them.
inline Symbol broadcast_symbol(const Symbols& symbols, int64_t index) {
  return symbols[symbols.size() == 1 ? 0 : index];
}

}  // namespace hr
