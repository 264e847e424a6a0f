// Protocol Buffers' wire format, for reading. Nothing is copied, and a nested message is only read
// if the caller asks, so nesting costs no stack. Bad bytes raise Code::format.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/function_ref.hpp"
#include "formats/protobuf_wire.hpp"

namespace hr::protobuf {

class Field {
 public:
  // `value` is what follows the tag, less the length that precedes bytes.
  Field(int number, Wire wire, std::string_view value)
      : number_(number), wire_(wire), value_(value) {}

  int number() const { return number_; }

  int64_t integer() const;
  float float32() const;
  std::string_view bytes() const { return as(Wire::bytes); }

  // Of a repeated field, which has one element or, if it is packed, any number of them.
  void for_each_integer(FunctionRef<void(int64_t)> visit) const;
  std::string_view fixed_elements(int64_t element_size) const;

 private:
  std::string_view as(Wire wire) const;

  int number_;
  Wire wire_;
  std::string_view value_;
};

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit);

}  // namespace hr::protobuf
