// Pointers that know the dtype of their elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "tensor/dtype.hpp"

namespace hr {

template <class Element>
consteval DType dtype_for() {
  for (const DType dtype : kDTypes) {
    if (visit_dtype(dtype, []<class Other>(Other) { return std::is_same_v<Element, Other>; })) {
      return dtype;
    }
  }
  std::abort();  // No dtype has this element type, so the call does not compile.
}

[[noreturn]] void refuse_reinterpretation(DType held, DType wanted);

// Into a device's memory. It converts to a plain pointer only if the types agree, or it is null.
// Members are always inlined, since files compiled for one instruction set use them.
template <class Byte>
struct TypedPointer {
  template <class Element>
  using Plain = std::conditional_t<std::is_const_v<Byte>, const Element, Element>*;

  Byte* address = nullptr;
  DType dtype = DType::float32;

  TypedPointer() = default;
  [[gnu::always_inline]] TypedPointer(std::nullptr_t) {}
  [[gnu::always_inline]] TypedPointer(Plain<void> data, DType type)
      : address(static_cast<Byte*>(data)), dtype(type) {}

  template <class Element>
    requires(!std::is_void_v<Element>)
  [[gnu::always_inline]] TypedPointer(Element* data)
      : TypedPointer(data, dtype_for<std::remove_const_t<Element>>()) {}

  template <class Other>
    requires std::is_convertible_v<Other*, Byte*>
  [[gnu::always_inline]] TypedPointer(TypedPointer<Other> other)
      : address(other.address), dtype(other.dtype) {}

  template <class Element>
  [[gnu::always_inline]] Plain<Element> as() const {
    constexpr DType kWanted = dtype_for<Element>();
    if (dtype != kWanted && address != nullptr) refuse_reinterpretation(dtype, kWanted);
    return reinterpret_cast<Plain<Element>>(address);
  }

  template <class Element>
  [[gnu::always_inline]] operator Element*() const {
    return as<std::remove_const_t<Element>>();
  }

  [[gnu::always_inline]] TypedPointer operator+(int64_t elements) const {
    return {address + elements * size_of(dtype), dtype};
  }

  [[gnu::always_inline]] constexpr bool operator==(std::nullptr_t) const {
    return address == nullptr;
  }
};

using Input = TypedPointer<const std::byte>;
using Output = TypedPointer<std::byte>;

}  // namespace hr
