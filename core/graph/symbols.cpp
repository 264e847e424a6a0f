#include "graph/symbols.hpp"

#include "tensor/element_cast.hpp"

namespace hr {

std::string to_string(Symbol symbol) {
  if (symbol.known) return std::to_string(symbol.value);
  const char* name = extent_name(symbol.value);
  return name != nullptr ? name : "?";
}

bool can_have_symbols(const ValueType& type) {
  const bool whole =
      type.dtype == DType::int64 || type.dtype == DType::int32 || type.dtype == DType::boolean;
  return whole && type.shape.rank() <= 1 && type.shape.known() &&
         type.shape.count() <= kMostSymbols;
}

ValueType constant_type(const Tensor& value) {
  ValueType type{value.dtype(), value.shape()};
  if (!can_have_symbols(type)) return type;
  Symbols& symbols = type.symbols.emplace();
  visit_dtype(type.dtype, [&]<class Element>(Element) {
    for (const Element element : std::span(value.data<Element>(), value.count())) {
      symbols.push_back({element_cast<int64_t>(element), true});
    }
  });
  return type;
}

Tensor tensor_of(const ValueType& type) {
  Tensor tensor = Tensor::empty(type.dtype, type.shape);
  visit_dtype(type.dtype, [&]<class Element>(Element) {
    std::ranges::transform(type.symbols.value_or(Symbols()), tensor.data<Element>(),
                           [](Symbol symbol) { return static_cast<Element>(symbol.value); });
  });
  return tensor;
}

int64_t read_integer(const Tensor& one) {
  return constant_type(one.to(host_device())).symbols.value_or(Symbols(1)).front().value;
}

Symbols symbols_of(const Shape& shape) {
  Symbols symbols;
  for (const int64_t extent : shape) symbols.push_back({extent, is_known(extent)});
  return symbols;
}

}  // namespace hr
