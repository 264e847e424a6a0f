#pragma once

#include <string>
#include <string_view>

namespace hr {

// Overlong forms, surrogates and code points past U+10FFFF are not.
bool is_utf8(std::string_view text);

// `text` with U+FFFD in place of each byte that is no part of a character.
std::string as_utf8(std::string_view text);

void append_utf8(std::string& text, char32_t code_point);

}  // namespace hr
