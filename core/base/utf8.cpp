#include "base/utf8.hpp"

#include <array>
#include <bit>
#include <cstdint>

namespace hr {
namespace {

// By the number of bytes: the first code point that needs as many.
constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};

// The bytes of the character that `text` starts with, or 0 if it starts with none.
size_t character_size(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  char32_t code_point = lead & (0x7FU >> size);
  for (size_t index = 1; index < size; ++index) {
    const auto next = static_cast<uint8_t>(text[index]);
    if ((next & 0xC0) != 0x80) return 0;
    code_point = code_point << 6 | (next & 0x3F);
  }
  const bool surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
  return code_point >= kLeast[size] && code_point <= 0x10FFFF && !surrogate ? size : 0;
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t size = character_size(text);
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string as_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t size = character_size(text);
    valid += size != 0 ? text.substr(0, size) : "\xEF\xBF\xBD";
    text.remove_prefix(size != 0 ? size : 1);
  }
  return valid;
}

void append_utf8(std::string& text, char32_t code_point) {
  int size = 4;
  while (code_point < kLeast[size]) --size;
  const char32_t marker = size > 1 ? 0xFF00U >> size : 0;
  text += static_cast<char>(marker | code_point >> 6 * (size - 1));
  for (int rest = size - 2; rest >= 0; --rest) {
    text += static_cast<char>(0x80 | (code_point >> 6 * rest & 0x3F));
  }
}

}  // namespace hr
