#include "tensor/dtype.hpp"

#include <array>

#include "base/error.hpp"

namespace hr {
namespace {

constexpr std::array<std::string_view, 6> kNames = {"float32", "float64", "int64",
                                                    "int32",   "uint8",   "bool"};

[[noreturn]] void fail_unknown(const std::string& what) {
  fail(Code::dtype, "unsupported dtype ", what, "; the dtypes are ", join(kNames, quote));
}

}  // namespace

std::string to_string(DType dtype) {
  if (dtype == DType::bfloat16) return "bfloat16";
  return std::string(kNames[static_cast<size_t>(dtype) - 1]);
}

DType dtype_from_name(std::string_view name) {
  for (size_t index = 0; index < kNames.size(); ++index) {
    if (kNames[index] == name) return static_cast<DType>(index + 1);
  }
  fail_unknown(quote(name));
}

DType dtype_from_code(int32_t code) {
  if (code < 1 || code > std::ssize(kNames)) fail_unknown(concat("code ", code));
  return static_cast<DType>(code);
}

}  // namespace hr
