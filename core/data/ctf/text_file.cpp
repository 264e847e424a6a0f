#include "data/ctf/text_file.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/utf8.hpp"

namespace hr::ctf {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kSpareRoom = 16;  // So that the parser can pad a text without moving it.

// Null if it may be text in one of the encodings that are read.
const char* why_not_text(std::string_view start) {
  if (start.starts_with("\x1F\x8B")) return "it is gzipped; decompress it first";
  if (start.starts_with("PK\3\4")) return "it is a zip archive; unpack it first";
  if (start.starts_with("\xFF\xFE\0\0"sv) || start.starts_with("\0\0\xFE\xFF"sv)) {
    return "it is UTF-32; save it as UTF-8";
  }
  return nullptr;
}

}  // namespace

TextFile::TextFile(std::string_view path) : file_(path) {
  std::string start(std::min<int64_t>(file_.size(), 4), '\0');
  file_.read(0, std::ssize(start), start.data());
  if (const char* reason = why_not_text(start)) fail(Code::format, path, ": ", reason);
  if (start.starts_with("\xEF\xBB\xBF")) {
    mark_bytes_ = 3;
  } else if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    mark_bytes_ = unit_bytes_ = 2;
    big_endian_ = start[0] == '\xFE';
  } else if (start.size() >= 2 && (start[0] == '\0') != (start[1] == '\0')) {
    unit_bytes_ = 2;  // UTF-16 with no mark: a file's first character is ASCII.
    big_endian_ = start[0] == '\0';
  }
  if (file_.size() % unit_bytes_ != 0) {
    fail(Code::format, path, ": the file is truncated, or is not text: it starts as UTF-16 does, ",
         "but has an odd number of bytes");
  }
}

std::string TextFile::read(int64_t begin, int64_t end) const {
  if (unit_bytes_ == 1) return read_outline(begin, end);
  const std::u16string units = read_utf16(begin, end);
  std::string text;
  text.reserve(units.size() + kSpareRoom);
  for (size_t at = 0; at < units.size(); ++at) {
    char32_t code = units[at];
    if ((code & 0xFC00) == 0xD800 && (units[at + 1] & 0xFC00) == 0xDC00) {
      code = 0x10000 + ((code & 0x3FF) << 10 | (units[++at] & 0x3FF));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string TextFile::read_outline(int64_t begin, int64_t end) const {
  std::string text;
  text.reserve(end - begin + kSpareRoom);
  text.resize(end - begin);
  if (unit_bytes_ == 1) {
    file_.read(mark_bytes_ + begin, end - begin, text.data());
  } else {
    std::ranges::transform(read_utf16(begin, end), text.begin(), [](char16_t unit) {
      constexpr char16_t kByteOrderMark = 0xFEFF;
      return unit == kByteOrderMark ? ' ' : static_cast<char>(std::min<char16_t>(unit, 0xFF));
    });
  }
  return text;
}

std::u16string TextFile::read_utf16(int64_t begin, int64_t end) const {
  std::u16string units(end - begin, u'\0');
  file_.read(mark_bytes_ + 2 * begin, 2 * (end - begin), units.data());
  if (big_endian_ != (std::endian::native == std::endian::big)) {
    for (char16_t& unit : units) unit = static_cast<char16_t>(unit << 8 | unit >> 8);
  }
  return units;
}

int64_t TextFile::line_at(int64_t offset) const {
  constexpr int64_t kPiece = int64_t{1} << 20;
  int64_t line = 1;
  char before = ' ';
  for (int64_t begin = 0; begin < offset; begin += kPiece) {
    const std::string piece = read_outline(begin, std::min(begin + kPiece, offset));
    line += count_line_ends(piece, before);
    before = piece.back();
  }
  return line;
}

int64_t count_line_ends(std::string_view text, char before) {
  int64_t count = 0;
  for (const char character : text) {
    if (character == '\r' || (character == '\n' && before != '\r')) ++count;
    before = character;
  }
  return count;
}

}  // namespace hr::ctf
