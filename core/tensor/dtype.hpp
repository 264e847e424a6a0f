#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hr {

// The values are those of hr_dtype. No tensor or graph has the last: it is how a GPU's plan may
// store float32 values between its launches. See graph/schedule/narrowing.hpp.
enum class DType : int32_t { float32 = 1, float64, int64, int32, uint8, boolean, bfloat16 };

inline constexpr DType kDTypes[] = {DType::float32, DType::float64, DType::int64,
                                    DType::int32,   DType::uint8,   DType::boolean};

// A bool as it lies in foreign memory, where any byte but 0 is true.
enum class Bool : uint8_t {};

// Calls `visitor` with a value of the element type of one of kDTypes.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::float32: return visitor(float{});
    case DType::float64: return visitor(double{});
    case DType::int64: return visitor(int64_t{});
    case DType::int32: return visitor(int32_t{});
    case DType::uint8: return visitor(uint8_t{});
    default: break;
  }
  return visitor(Bool{});
}

constexpr int64_t size_of(DType dtype) {
  if (dtype == DType::bfloat16) return 2;
  return visit_dtype(dtype, [](auto element) { return static_cast<int64_t>(sizeof element); });
}

constexpr bool is_integer(DType dtype) {
  return dtype == DType::int64 || dtype == DType::int32 || dtype == DType::uint8;
}

// The names are numpy's.
std::string to_string(DType dtype);
DType dtype_from_name(std::string_view name);
DType dtype_from_code(int32_t code);

}  // namespace hr
