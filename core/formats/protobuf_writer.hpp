// Protocol Buffers' wire format, for writing.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hr::protobuf {

// One message. Each call appends a field, which a repeated field may have many of.
class Writer {
 public:
  Writer& integer(int field, int64_t value);  // int32, int64, bool and enums.
  Writer& float32(int field, float value);
  Writer& float64(int field, double value);
  Writer& text(int field, std::string_view value);  // string and bytes.
  Writer& message(int field, const Writer& value) { return text(field, value.bytes()); }

  // All the fields of another message.
  Writer& append(const Writer& fields);

  // The start of a field whose `size` bytes the caller writes after this message's.
  Writer& begin(int field, int64_t size);

  const std::string& bytes() const { return bytes_; }
  int64_t size() const { return std::ssize(bytes_); }

 private:
  void varint(uint64_t value);
  void fixed(uint64_t bits, int size);

  std::string bytes_;
};

}  // namespace hr::protobuf
