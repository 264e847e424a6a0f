#include "tensor/narrow_type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "tensor/half_floats.hpp"

namespace hr {
namespace {

template <class Stored, class Element>
Element from_integer(Stored number) {
  return number;
}

template <class Stored, class Element, Element (*Convert)(Stored) = from_integer>
void widen_line(const std::byte* from, int64_t stride, int64_t count, bool swap, std::byte* out) {
  const auto loop = [=](int64_t step, bool reverse) {
    for (int64_t i = 0; i < count; ++i) {
      std::array<std::byte, sizeof(Stored)> bytes{};
      std::memcpy(bytes.data(), from + i * step, sizeof(Stored));
      if (reverse) std::ranges::reverse(bytes);
      const Element element = Convert(std::bit_cast<Stored>(bytes));
      std::memcpy(out + i * sizeof element, &element, sizeof element);
    }
  };
  // With constants, the compiler vectorizes the usual case.
  stride == sizeof(Stored) && !swap ? loop(sizeof(Stored), false) : loop(stride, swap);
}

}  // namespace

const NarrowType NarrowType::kFloat16{"float16", 2, DType::float32,
                                      widen_line<uint16_t, float, from_float16>};
const NarrowType NarrowType::kBFloat16{"bfloat16", 2, DType::float32,
                                       widen_line<uint16_t, float, from_bfloat16>};
const NarrowType NarrowType::kInt8{"int8", 1, DType::int32, widen_line<int8_t, int32_t>};
const NarrowType NarrowType::kInt16{"int16", 2, DType::int32, widen_line<int16_t, int32_t>};
const NarrowType NarrowType::kUInt16{"uint16", 2, DType::int32, widen_line<uint16_t, int32_t>};
const NarrowType NarrowType::kUInt32{"uint32", 4, DType::int64, widen_line<uint32_t, int64_t>};

std::string to_string(const StoredType& type) {
  return type.narrow != nullptr ? std::string(type.narrow->name) : to_string(type.dtype);
}

}  // namespace hr
