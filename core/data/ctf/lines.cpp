#include "data/ctf/lines.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "data/ctf/format.hpp"

namespace hr::ctf {
namespace {

size_t line_length(std::string_view text) {
  return std::ranges::find_if(text, [](char character) { return is_line_end(character); }) -
         text.begin();
}

// Walks through the lines from an offset on, reading little at first.
class LineCursor {
 public:
  LineCursor(const TextFile& file, int64_t offset) : file_(file), start_(offset) { load(); }

  bool at_end() const { return offset() >= file_.size(); }
  int64_t offset() const { return start_ + static_cast<int64_t>(at_); }
  std::string_view line() const { return std::string_view(text_).substr(at_, length_); }

  void advance() {
    at_ += length_;
    const bool crlf = std::string_view(text_).substr(at_).starts_with("\r\n");
    at_ = std::min(at_ + (crlf ? 2 : 1), text_.size());
    load();
  }

 private:
  // Until it holds the line, and the two characters after it.
  void load() {
    while (true) {
      length_ = line_length(std::string_view(text_).substr(at_));
      if (static_cast<int64_t>(length_) > kMostLineBytes) {
        fail(Code::format, place(file_, file_.line_at(offset()), 1), ": ", line_too_long());
      }
      if (at_ + length_ + 2 <= text_.size() || start_ + std::ssize(text_) >= file_.size()) return;
      const int64_t wanted =
          std::min(kLeastRead + 4 * static_cast<int64_t>(length_), kMostLineBytes + 3);
      start_ = offset();
      at_ = 0;
      text_ = file_.read_outline(start_, std::min(start_ + wanted, file_.size()));
    }
  }

  static constexpr int64_t kLeastRead = 4096;

  const TextFile& file_;
  int64_t start_;  // Of `text_` in the file.
  std::string text_;
  size_t at_ = 0;
  size_t length_ = 0;
};

// The start of a row after `offset`, or the file's end.
int64_t next_row_start(const TextFile& file, bool sequences, int64_t offset, int64_t limit) {
  LineCursor cursor(file, offset);
  cursor.advance();
  // The first id may belong to a sequence that began earlier, so it takes a second one to be sure.
  for (std::string first_id; sequences && !cursor.at_end(); cursor.advance()) {
    const std::string_view id = read_line_start(cursor.line()).id;
    if (first_id.empty()) first_id = id;
    if (!id.empty() && id != first_id) break;
    if (cursor.offset() > limit) {
      fail(Code::format, place(file, file.line_at(cursor.offset()), 1),
           ": the sequence is longer than the limit of ", kMostChunkBytes, " bytes");
    }
  }
  return cursor.offset();
}

}  // namespace

bool first_line_is_too_long(std::string_view text) {
  return static_cast<int64_t>(line_length(text.substr(0, kMostLineBytes + 1))) > kMostLineBytes;
}

std::string line_too_long() {
  return concat("the line is longer than the limit of ", kMostLineBytes, " bytes");
}

std::string place(const TextFile& file, int64_t line, int64_t column) {
  return concat(file.path(), ", line ", line, ", column ", column);
}

bool has_sequence_ids(const TextFile& file) {
  for (LineCursor cursor(file, 0); !cursor.at_end(); cursor.advance()) {
    const auto [id, length] = read_line_start(cursor.line());
    if (!id.empty()) return true;
    std::string_view rest = cursor.line().substr(length);
    while (rest.starts_with("|#")) rest.remove_prefix(std::min(rest.find('|', 1), rest.size()));
    if (!rest.empty()) break;
  }
  return false;
}

std::vector<int64_t> cut_into_chunks(const TextFile& file, bool sequences, int64_t size) {
  std::vector<int64_t> offsets{0};
  while (offsets.back() < file.size()) {
    const int64_t least = offsets.back() + size;
    offsets.push_back(least >= file.size()
                          ? file.size()
                          : next_row_start(file, sequences, least - 1, least + kMostChunkBytes));
  }
  return offsets;
}

}  // namespace hr::ctf
