#include "formats/json_writer.hpp"

#include <cmath>

#include "base/utf8.hpp"

namespace hr::json {

Writer& Writer::value(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  put("\"");
  for (const char character : as_utf8(text)) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20) {
      text_ += {'\\', 'u', '0', '0', kHex[byte >> 4], kHex[byte & 15]};
    } else {
      if (character == '"' || character == '\\') text_ += '\\';
      text_ += character;
    }
  }
  return close('"');
}

Writer& Writer::value(double number) {
  return std::isfinite(number) ? put(to_string(number)) : null();
}

Writer& Writer::put(std::string_view token) {
  const bool first = text_.empty() || text_.back() == '{' || text_.back() == '[';
  if (!first && text_.back() != ':') text_ += ',';
  text_ += token;
  return *this;
}

Writer& Writer::close(char mark) {
  text_ += mark;
  return *this;
}

}  // namespace hr::json
