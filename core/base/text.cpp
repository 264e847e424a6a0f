#include "base/text.hpp"

#include <array>
#include <charconv>

namespace hr {

std::string to_string(double number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

std::string quote(std::string_view name) {
  constexpr size_t kLongest = 120;
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string text = "'";
  for (const char character : name) {
    const auto byte = static_cast<unsigned char>(character);
    const bool continues_a_character = (byte & 0xC0) == 0x80;
    if (text.size() > kLongest + (continues_a_character ? 3 : 0)) return text + "...'";
    if (byte < 0x20 || byte == 0x7F) {
      text += {'\\', 'x', kHex[byte >> 4], kHex[byte & 15]};
    } else {
      text += character;
    }
  }
  return text + "'";
}

}  // namespace hr
