// What the Windows halves of this folder share.
#pragma once

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <string>
#include <string_view>

namespace hr::os {

// Fails if the text is not UTF-8, since Windows could then only guess which name is meant.
std::wstring to_utf16(std::string_view text);
std::string to_utf8(std::wstring_view text);

// An absolute path in the form that is not held to 260 characters.
std::wstring to_windows_path(std::string_view path);

// The system's words for a value of GetLastError.
std::string describe_error(DWORD error);

}  // namespace hr::os
