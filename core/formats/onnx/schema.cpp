#include "formats/onnx/schema.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.hpp"

namespace hr::onnx {
namespace {

// By number. The names of those that Headrace has are its dtypes'.
constexpr auto kElementTypes = std::to_array<std::string_view>(
    {"undefined",      "float32",    "uint8",          "int8",       "uint16",   "int16",
     "int32",          "int64",      "string",         "bool",       "float16",  "float64",
     "uint32",         "uint64",     "complex64",      "complex128", "bfloat16", "float8e4m3fn",
     "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4"});

}  // namespace

int64_t element_type_of(DType dtype) { return element_type_named(to_string(dtype)); }

int64_t element_type_named(std::string_view name) {
  return std::ranges::find(kElementTypes, name) - kElementTypes.begin();
}

std::optional<DType> dtype_of(int64_t element_type) {
  using enum DType;
  for (const DType dtype : {float32, float64, int64, int32, uint8, boolean}) {
    if (element_type_of(dtype) == element_type) return dtype;
  }
  const std::string name = element_type_name(element_type);
  return name == "float16" || name == "bfloat16" ? std::optional(float32) : std::nullopt;
}

std::string element_type_name(int64_t element_type) {
  const bool named = element_type >= 0 && element_type < std::ssize(kElementTypes);
  return named ? std::string(kElementTypes[element_type]) : concat("number ", element_type);
}

}  // namespace hr::onnx
