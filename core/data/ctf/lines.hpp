// Lines and their sequence ids: as much of the format as it takes to cut a file into chunks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/ctf/text_file.hpp"

namespace hr::ctf {

struct LineStart {
  std::string_view id;  // Without leading zeros. Empty if the line has none.
  size_t length;        // With the blanks round it.
};

inline LineStart read_line_start(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";  // Joining files leaves them.
  size_t at = line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  const auto skip = [&](auto is_skipped) {
    while (at < line.size() && is_skipped(line[at])) ++at;
    return at;
  };
  const size_t first = skip([](char character) { return is_blank(character); });
  std::string_view id = line.substr(first, skip([](char c) { return is_digit(c); }) - first);
  while (id.size() > 1 && id.front() == '0') id.remove_prefix(1);
  return {id, skip([](char character) { return is_blank(character); })};
}

bool first_line_is_too_long(std::string_view text);
std::string line_too_long();

// "data.ctf, line 3, column 14".
std::string place(const TextFile& file, int64_t line, int64_t column);

// Whether the first line that is more than blanks and comments has an id.
bool has_sequence_ids(const TextFile& file);

// Each chunk's offset, and then the file's size. A chunk is whole rows, of `size` or a little more.
std::vector<int64_t> cut_into_chunks(const TextFile& file, bool sequences, int64_t size);

}  // namespace hr::ctf
