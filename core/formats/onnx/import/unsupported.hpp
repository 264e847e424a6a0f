// What a valid model may have, and Headrace lacks. Import goes on past it, to list the rest too.
#pragma once

#include <span>

#include "base/error.hpp"
#include "formats/onnx/schema.hpp"
#include "tensor/shape.hpp"

namespace hr::onnx {

// The message names the feature: "the element type float16".
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
[[noreturn]] void unsupported(const Parts&... feature) {
  throw Unsupported(concat(feature...));
}

inline DType supported_dtype(int64_t element_type) {
  const std::optional<DType> dtype = dtype_of(element_type);
  if (!dtype) unsupported("the element type ", element_type_name(element_type));
  return *dtype;
}

inline Shape supported_shape(std::span<const int64_t> extents) {
  if (extents.size() > kMaxRank) unsupported("more than ", kMaxRank, " axes");
  return Shape(extents);
}

}  // namespace hr::onnx
