#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file.hpp"

namespace hr::ctf {

inline bool is_line_end(char character) { return character == '\n' || character == '\r'; }
inline bool is_blank(char character) { return character == ' ' || character == '\t'; }
inline bool is_digit(char character) { return character >= '0' && character <= '9'; }

// A UTF-8 or UTF-16 file, read in pieces. Offsets count code units after any byte order mark.
class TextFile {
 public:
  explicit TextFile(std::string_view path);

  const std::string& path() const { return file_.path(); }
  int64_t size() const { return (file_.size() - mark_bytes_) / unit_bytes_; }

  // As UTF-8.
  std::string read(int64_t begin, int64_t end) const;

  // One character for each code unit, so that offsets carry over. Only ASCII is faithful.
  std::string read_outline(int64_t begin, int64_t end) const;

  // The number, from 1, of the line that starts at `offset`. It reads all that comes before.
  int64_t line_at(int64_t offset) const;

 private:
  std::u16string read_utf16(int64_t begin, int64_t end) const;

  os::File file_;
  int64_t mark_bytes_ = 0;
  int64_t unit_bytes_ = 1;
  bool big_endian_ = false;
};

// LF, CRLF and CR each count once. `before` is the character that precedes the text.
int64_t count_line_ends(std::string_view text, char before = ' ');

}  // namespace hr::ctf
