#include "data/ctf/chunk.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "data/ctf/lines.hpp"
#include "data/ctf/numbers.hpp"

namespace hr::ctf {
namespace {

constexpr size_t kMostUndeclared = 16;
constexpr size_t kMostReserved = size_t{1} << 20;

bool ends_item(char character) { return character == '|' || is_line_end(character); }
bool ends_word(char character) { return is_blank(character) || ends_item(character); }

// The text ends in a line end, at which every scan stops.

const char* skip_blanks(const char* at) {
  while (is_blank(*at)) ++at;
  return at;
}

std::string_view word_at(const char* at) {
  const char* end = at;
  while (!ends_word(*end)) ++end;
  return {at, end};
}

bool is_word_at(const char* at, std::string_view word) {
  for (const char character : word) {
    if (*at++ != character) return false;
  }
  return ends_word(*at);
}

const char* skip_item(const char* at) {
  at += std::strcspn(at, "|\r\n");
  while (!ends_item(*at)) ++at;  // strcspn also stops at a NUL.
  return at;
}

class Parser {
 public:
  Parser(const TextFile& file, int64_t begin, int64_t end, const Grammar& grammar, Depth depth)
      : file_(file),
        begin_(begin),
        buffer_(file.read(begin, end).append(1 + kLookAhead, '\n')),
        text_(buffer_.data(), buffer_.size() - kLookAhead),
        grammar_(grammar),
        depth_(depth),
        last_line_of_(grammar.columns.size()) {
    chunk_.columns.resize(grammar.columns.size());
    for (Samples& samples : chunk_.columns) samples.sample_starts.push_back(0);
  }

  Chunk parse() && {
    const char* const end = text_.data() + text_.size();
    for (const char* at = text_.data(); at < end; ++at) at = parse_line(at);
    for (Samples& samples : chunk_.columns) {
      if (grammar_.sequences) samples.row_starts.push_back(samples.count);
      for (auto* list : {&samples.row_starts, &samples.sample_starts, &samples.indices}) {
        list->shrink_to_fit();
      }
      samples.values.shrink_to_fit();
    }
    return std::move(chunk_);
  }

 private:
  // Returns its line end.
  const char* parse_line(const char* at) {
    line_ = at;
    column_ = nullptr;
    const std::string_view start = text_.substr(at - text_.data());
    if (std::ssize(start) > kMostLineBytes && first_line_is_too_long(start)) {
      reject(at, line_too_long());
    }
    const LineStart head = read_line_start(start);
    at += head.length;
    if (!ends_item(*at)) {
      reject(at, "expected '|' and a stream's name",
             head.id.empty() ? ", or a sequence id of digits," : " after the sequence id,",
             " but found ", quote(word_at(at)));
    }
    if (!head.id.empty() && is_line_end(*at)) reject(at, "the line has a sequence id and no more");
    if (grammar_.sequences && !head.id.empty() && head.id != id_) {
      id_ = head.id;
      ++chunk_.rows;
      for (Samples& samples : chunk_.columns) samples.row_starts.push_back(samples.count);
    }
    bool has_samples = false;
    while (*at == '|') {
      has_samples = has_samples || at[1] != '#';
      at = at[1] == '#' ? skip_item(at + 1) : parse_item(at + 1);
    }
    if (has_samples && !grammar_.sequences) end_lone_row(at);
    return at;
  }

  void end_lone_row(const char* at) {
    ++chunk_.rows;
    const auto missing =
        std::ranges::find_if(last_line_of_, [&](auto* line) { return line != line_; });
    if (missing == last_line_of_.end()) return;
    column_ = &grammar_.columns[missing - last_line_of_.begin()];
    reject(at, "the line has no '|", column_->alias, "', which every line needs in a file without ",
           "sequence ids", undeclared_hint(chunk_.undeclared));
  }

  // From after the pipe to the next one, or to the line end.
  const char* parse_item(const char* at) {
    const auto found = std::ranges::find_if(grammar_.columns, [at](const ColumnFormat& column) {
      return is_word_at(at, column.alias);
    });
    if (found == grammar_.columns.end()) return skip_undeclared(at);
    const size_t index = found - grammar_.columns.begin();
    column_ = &*found;
    if (last_line_of_[index] == line_) reject(at, "the line has this stream twice");
    last_line_of_[index] = line_;

    Samples& samples = chunk_.columns[index];
    ++samples.count;
    at = skip_blanks(at + column_->alias.size());
    if (depth_ == Depth::outline) return skip_item(at);
    if (column_->indices) return parse_one_hot(at, samples);
    return column_->sparse ? parse_sparse(at, samples) : parse_dense(at, samples.values);
  }

  const char* skip_undeclared(const char* at) {
    const std::string_view name = word_at(at);
    column_ = nullptr;
    if (name.empty()) reject(at, "a stream's name must come right after the '|'");
    // Skipping "|x 1" because of a no-break space would lose a sample without a word.
    for (const ColumnFormat& column : grammar_.columns) {
      if (!name.starts_with(column.alias)) continue;
      const std::string_view rest = name.substr(column.alias.size());
      if (rest.starts_with("\xC2\xA0") || rest.starts_with('\xA0')) {
        column_ = &column;
        reject(at + column.alias.size(), "a no-break space follows the name; use a space or a tab");
      }
    }
    std::vector<std::string>& known = chunk_.undeclared;
    if (known.size() < kMostUndeclared && std::ranges::find(known, name) == known.end()) {
      known.emplace_back(name);
    }
    return skip_item(at);
  }

  // Returns the start of the next word.
  [[gnu::always_inline]] const char* parse_value(const char* at, float& value) const {
    const char* end = read_float(at, value);
    if (end == nullptr || !ends_word(*end)) [[unlikely]] {
      reject_value(at);
    }
    return skip_blanks(end);
  }

  [[noreturn]] void reject_value(const char* at) const {
    const std::string_view word = word_at(at);
    const char* hint = "";
    if (word.find(',') != std::string_view::npos) {
      hint = "; write decimals with a point, and separate values with spaces";
    } else if (word.find(':') != std::string_view::npos && !column_->sparse) {
      hint = "; declare the stream sparse if it has index:value pairs";
    }
    reject(at, "expected a number that float32 can hold, but found ", quote(word), hint);
  }

  const char* parse_dense(const char* at, std::vector<float>& values) const {
    const int64_t dimension = column_->dimension;
    // A value takes two characters or more. Room that is never written costs nothing.
    if (values.empty()) values.reserve(std::min(text_.size() / 2, kMostReserved));
    values.resize(values.size() + dimension);
    float* const sample = &values[values.size() - dimension];
    for (int64_t count = 0; count < dimension; ++count) {
      // Pixels and counts have the most values to a byte, so they have a short cut.
      if (const Digits digits(at); at[digits.count()] == ' ') {
        sample[count] = static_cast<float>(digits.value());
        at = skip_blanks(at + digits.count() + 1);
        continue;
      }
      if (ends_item(*at)) reject(at, "expected ", dimension, " values, but found ", count);
      at = parse_value(at, sample[count]);
    }
    if (ends_item(*at)) return at;
    int64_t count = dimension;
    for (const char* extra = at; !ends_item(*extra); ++count) {
      float unused = 0;
      extra = parse_value(extra, unused);
    }
    reject(at, "expected ", dimension, " values, but found ", count);
  }

  const char* parse_pair(const char* at, uint32_t& index, float& value) const {
    constexpr ptrdiff_t kMostDigits = 19;
    uint64_t number = 0;
    const char* colon = read_digits(at, number);
    if (colon == at || *colon != ':') {
      reject(at, "expected index:value, as the stream is sparse, but found ", quote(word_at(at)));
    }
    if (colon - at > kMostDigits || std::cmp_greater_equal(number, column_->dimension)) {
      reject(at, "the index ", quote({at, colon}), " is not below the dimension ",
             column_->dimension, "; indices start at 0");
    }
    index = static_cast<uint32_t>(number);
    if (is_word_at(colon + 1, "1")) {
      value = 1;
      return skip_blanks(colon + 2);
    }
    return parse_value(colon + 1, value);
  }

  const char* parse_sparse(const char* at, Samples& samples) {
    const char* const start = at;
    while (!ends_item(*at)) {
      at = parse_pair(at, samples.indices.emplace_back(), samples.values.emplace_back());
    }
    const auto indices = std::span(samples.indices).subspan(samples.sample_starts.back());
    if (std::ranges::adjacent_find(indices, std::greater_equal{}) != indices.end()) {
      sorted_.assign(indices.begin(), indices.end());
      std::ranges::sort(sorted_);
      if (const auto twice = std::ranges::adjacent_find(sorted_); twice != sorted_.end()) {
        reject(start, "the sample has the index ", *twice, " twice");
      }
    }
    samples.sample_starts.push_back(static_cast<uint32_t>(samples.indices.size()));
    return at;
  }

  const char* parse_one_hot(const char* at, Samples& samples) const {
    float value = 0;
    const char* end = ends_item(*at) ? at : parse_pair(at, samples.indices.emplace_back(), value);
    if (value != 1 || !ends_item(*end)) {
      reject(at, "a stream read as indices needs exactly one index:1 in each sample, but found ",
             quote({at, skip_item(at)}));
    }
    return end;
  }

  template <class... Parts>
  [[noreturn, gnu::cold, gnu::noinline]] void reject(const char* at, const Parts&... parts) const {
    const int64_t line =
        file_.line_at(begin_) + count_line_ends(text_.substr(0, line_ - text_.data()));
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    fail(Code::format, place(file_, line, std::count_if(line_, at, starts_character) + 1),
         column_ != nullptr ? concat(", stream ", quote(column_->name)) : "", ": ", parts...);
  }

  const TextFile& file_;
  int64_t begin_;
  std::string buffer_;
  std::string_view text_;
  Grammar grammar_;
  Depth depth_;
  Chunk chunk_;

  const char* line_ = nullptr;
  const ColumnFormat* column_ = nullptr;   // The one being read, if any.
  std::string_view id_;                    // Of the sequence being read.
  std::vector<const char*> last_line_of_;  // Each column.
  std::vector<uint32_t> sorted_;
};

}  // namespace

Chunk parse_chunk(const TextFile& file, int64_t begin, int64_t end, const Grammar& grammar,
                  Depth depth) {
  return Parser(file, begin, end, grammar, depth).parse();
}

std::string undeclared_hint(std::span<const std::string> undeclared) {
  if (undeclared.empty()) return "";
  return concat("; the file has the undeclared streams ", join(undeclared, quote));
}

}  // namespace hr::ctf
