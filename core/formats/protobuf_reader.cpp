#include "formats/protobuf_reader.hpp"

#include <cstring>

#include "base/error.hpp"

namespace hr::protobuf {
namespace {

// These take what they return off the front of `rest`.

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    if (rest.empty()) fail(Code::format, "it is truncated or corrupt: it ends inside a number");
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail(Code::format, "it is corrupt: a number has more than 64 bits");
}

std::string_view take_bytes(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) {
    fail(Code::format, "it is truncated or corrupt: a field has ", size, " bytes, but only ",
         rest.size(), " follow");
  }
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

std::string_view take_value(std::string_view& rest, Wire wire) {
  switch (wire) {
    case Wire::fixed32: return take_bytes(rest, sizeof(float));
    case Wire::fixed64: return take_bytes(rest, sizeof(double));
    case Wire::bytes: return take_bytes(rest, take_varint(rest));
    case Wire::varint: {
      std::string_view after = rest;
      take_varint(after);
      return take_bytes(rest, rest.size() - after.size());
    }
  }
  fail(Code::format, "it is corrupt: a field has the wire type ", static_cast<int>(wire));
}

}  // namespace

int64_t Field::integer() const {
  std::string_view rest = as(Wire::varint);
  return static_cast<int64_t>(take_varint(rest));
}

float Field::float32() const {
  const std::string_view bytes = as(Wire::fixed32);
  float value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

void Field::for_each_integer(FunctionRef<void(int64_t)> visit) const {
  std::string_view rest = wire_ == Wire::bytes ? value_ : as(Wire::varint);
  while (!rest.empty()) visit(static_cast<int64_t>(take_varint(rest)));
}

std::string_view Field::fixed_elements(int64_t element_size) const {
  if (wire_ != Wire::bytes) return as(element_size == 4 ? Wire::fixed32 : Wire::fixed64);
  if (std::ssize(value_) % element_size != 0) {
    fail(Code::format, "it is corrupt: field ", number_, " ends inside a number");
  }
  return value_;
}

std::string_view Field::as(Wire wire) const {
  if (wire_ != wire) fail(Code::format, "it is corrupt: field ", number_, " has the wrong type");
  return value_;
}

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit) {
  constexpr uint64_t kHighestNumber = (1U << 29) - 1;
  while (!message.empty()) {
    const uint64_t tag = take_varint(message);
    const uint64_t number = tag >> 3;
    if (number == 0 || number > kHighestNumber) {
      fail(Code::format, "it is corrupt: a field has the number ", number);
    }
    const auto wire = static_cast<Wire>(tag & 7);
    visit(Field(static_cast<int>(number), wire, take_value(message, wire)));
  }
}

}  // namespace hr::protobuf
