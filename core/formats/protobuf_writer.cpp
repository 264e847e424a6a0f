#include "formats/protobuf_writer.hpp"

#include <bit>

#include "formats/protobuf_wire.hpp"

namespace hr::protobuf {
namespace {

uint64_t tag(int field, Wire wire) {
  return static_cast<uint64_t>(field) << 3 | static_cast<uint64_t>(wire);
}

}  // namespace

Writer& Writer::integer(int field, int64_t value) {
  varint(tag(field, Wire::varint));
  varint(static_cast<uint64_t>(value));
  return *this;
}

Writer& Writer::float32(int field, float value) {
  varint(tag(field, Wire::fixed32));
  fixed(std::bit_cast<uint32_t>(value), sizeof value);
  return *this;
}

Writer& Writer::float64(int field, double value) {
  varint(tag(field, Wire::fixed64));
  fixed(std::bit_cast<uint64_t>(value), sizeof value);
  return *this;
}

Writer& Writer::text(int field, std::string_view value) {
  begin(field, std::ssize(value));
  bytes_ += value;
  return *this;
}

Writer& Writer::append(const Writer& fields) {
  bytes_ += fields.bytes_;
  return *this;
}

Writer& Writer::begin(int field, int64_t size) {
  varint(tag(field, Wire::bytes));
  varint(static_cast<uint64_t>(size));
  return *this;
}

void Writer::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
  bytes_ += static_cast<char>(value);
}

void Writer::fixed(uint64_t bits, int size) {
  for (int byte = 0; byte < size; ++byte) bytes_ += static_cast<char>(bits >> (8 * byte));
}

}  // namespace hr::protobuf
