#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/win32.hpp"

namespace hr::os {

std::wstring to_utf16(std::string_view text) {
  if (text.empty()) return {};
  std::wstring wide(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  wide.resize(
      MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), size, wide.data(), size));
  if (wide.empty()) fail(Code::value, quote(text), " is not UTF-8");
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  std::string narrow(3 * text.size(), '\0');
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                    narrow.data(), static_cast<int>(narrow.size()), nullptr,
                                    nullptr));
  return narrow;
}

std::wstring to_windows_path(std::string_view path) {
  std::wstring given = to_utf16(path);
  std::ranges::replace(given, L'/', L'\\');
  if (given.starts_with(LR"(\\?\)")) return given;
  std::wstring full(GetFullPathNameW(given.c_str(), 0, nullptr, nullptr), L'\0');
  const DWORD length = GetFullPathNameW(given.c_str(), full.size(), full.data(), nullptr);
  if (length == 0 || length >= full.size()) return given;
  full.resize(length);
  if (full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

std::string describe_error(DWORD error) {
  std::array<wchar_t, 512> buffer{};
  const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                      nullptr, error, 0, buffer.data(), buffer.size(), nullptr);
  const std::string words = to_utf8({buffer.data(), length});
  return length == 0 ? concat("Windows error ", error)
                     : words.substr(0, words.find_last_not_of(".\r\n ") + 1);
}

}  // namespace hr::os
