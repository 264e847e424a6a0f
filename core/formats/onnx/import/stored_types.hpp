// The element types that a file's tensors and casts may have, which are more than Headrace's
// dtypes.
#pragma once

#include <optional>

#include "formats/onnx/import/unsupported.hpp"
#include "tensor/narrow_type.hpp"

namespace hr::onnx {

// uint64 is read as int64.
inline std::optional<StoredType> stored_type_of(int64_t element_type) {
  const std::string name = element_type_name(element_type);
  for (const NarrowType* narrow :
       {&NarrowType::kFloat16, &NarrowType::kBFloat16, &NarrowType::kInt8, &NarrowType::kInt16,
        &NarrowType::kUInt16, &NarrowType::kUInt32}) {
    if (name == narrow->name) return *narrow;
  }
  return name == "uint64" ? DType::int64 : dtype_of(element_type);
}

inline StoredType supported_stored_type(int64_t element_type) {
  const std::optional<StoredType> type = stored_type_of(element_type);
  return type ? *type : supported_dtype(element_type);
}

}  // namespace hr::onnx
