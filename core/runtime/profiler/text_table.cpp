#include "runtime/profiler/text_table.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "base/utf8.hpp"

namespace hr {
namespace {

constexpr size_t kWidestColumn = 96;

using Range = std::pair<char32_t, char32_t>;

// Controls, the marks and overrides of direction, and the separators of lines.
constexpr std::array<Range, 6> kUnprintable = {{{0, 0x1F},
                                                {0x7F, 0x9F},
                                                {0x61C, 0x61C},
                                                {0x200E, 0x200F},
                                                {0x2028, 0x202E},
                                                {0x2066, 0x2069}}};

// East Asian scripts and emoji take two cells of a terminal, and accents none.
constexpr std::array<Range, 7> kWide = {{{0x1100, 0x115F},
                                         {0x2E80, 0xA4CF},
                                         {0xAC00, 0xD7A3},
                                         {0xF900, 0xFAFF},
                                         {0xFF01, 0xFF60},
                                         {0x1F300, 0x1FAFF},
                                         {0x20000, 0x3FFFD}}};
constexpr std::array<Range, 2> kZeroWidth = {{{0x300, 0x36F}, {0xFE00, 0xFE0F}}};

bool is_in(std::span<const Range> ranges, char32_t character) {
  return std::ranges::any_of(ranges, [&](const Range& range) {
    return character >= range.first && character <= range.second;
  });
}

// Calls `visit` with each character of valid UTF-8, and with its bytes.
template <class Visit>
void for_each_character(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text.front());
    const size_t size =
        1 + (lead >= 0xC0 ? 1 : 0) + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
    char32_t character = size == 1 ? lead : lead & (0x7F >> size);
    for (const char byte : text.substr(1, size - 1)) character = character << 6 | (byte & 0x3F);
    visit(character, text.substr(0, size));
    text.remove_prefix(size);
  }
}

size_t width_of(std::string_view text) {
  size_t width = 0;
  for_each_character(text, [&](char32_t character, std::string_view /*bytes*/) {
    if (!is_in(kZeroWidth, character)) width += is_in(kWide, character) ? 2 : 1;
  });
  return width;
}

}  // namespace

std::string fixed(double number, int decimals) {
  std::array<char, 340> digits{};
  char* const end = digits.data() + digits.size();
  return {digits.data(),
          std::to_chars(digits.data(), end, number, std::chars_format::fixed, decimals).ptr};
}

std::string with_commas(int64_t count) {
  std::string digits = concat(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string as_bytes(int64_t bytes) {
  if (bytes < 1000) return concat(bytes, " B");
  constexpr std::array kUnits = {" kB", " MB", " GB", " TB"};
  double amount = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; amount >= 1000 && unit + 1 < kUnits.size(); ++unit) amount /= 1000;
  return fixed(amount, 1) + kUnits[unit];
}

std::string printable(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string shown;
  for_each_character(as_utf8(text), [&](char32_t character, std::string_view bytes) {
    if (!is_in(kUnprintable, character)) {
      shown += bytes;
      return;
    }
    const bool narrow = character <= 0xFF;
    shown += narrow ? "\\x" : "\\u";
    for (int shift = narrow ? 4 : 12; shift >= 0; shift -= 4)
      shown += kHex[character >> shift & 15];
  });
  return shown;
}

std::string escape_html(std::string_view text) {
  std::string html;
  for (const char character : printable(text)) {
    const bool special = std::string_view("&<>\"'").find(character) != std::string_view::npos;
    html += special ? concat("&#", static_cast<int>(character), ";") : std::string(1, character);
  }
  return html;
}

std::string paragraph(Markup markup, std::initializer_list<std::string> lines) {
  std::string text;
  for (const std::string& line : lines) {
    text += markup == Markup::html ? concat("<p>", escape_html(line), "</p>") : printable(line);
    text += '\n';
  }
  return text + '\n';
}

// The classes keep a notebook from setting a name with two dollar signs as a formula.
std::string whole_report(Markup markup, const std::string& parts) {
  std::string trimmed = parts.substr(0, parts.find_last_not_of('\n') + 1) + '\n';
  if (markup == Markup::text) return trimmed;
  return concat("<div class='mathjax_ignore tex2jax_ignore'>\n", trimmed, "</div>\n");
}

void TextTable::add_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::string TextTable::render(Markup markup) const {
  if (rows_.empty()) return {};
  return (markup == Markup::html ? html() : text()) + '\n';
}

bool TextTable::is_empty(size_t column) const {
  return std::ranges::all_of(rows_, [&](const auto& row) { return row[column].empty(); });
}

std::string TextTable::text() const {
  std::vector<std::string> lines(rows_.size() + 1);
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (is_empty(column)) continue;
    const auto& [heading, align] = columns_[column];
    std::vector<std::string_view> cells = {heading};
    for (const auto& row : rows_) cells.emplace_back(row[column]);
    size_t width = 0;
    for (const std::string_view cell : cells) width = std::max(width, width_of(cell));
    width = std::min(width, kWidestColumn);
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string gap(width - std::min(width, width_of(cells[line])), ' ');
      lines[line] +=
          align == Align::left ? concat(cells[line], gap, "  ") : concat(gap, cells[line], "  ");
    }
  }
  std::string text;
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return text;
}

std::string TextTable::html() const {
  std::vector<std::string> lines(rows_.size() + 1);
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (is_empty(column)) continue;
    const auto& [heading, align] = columns_[column];
    const std::string style =
        concat(" style='text-align:", align == Align::left ? "left" : "right", "'>");
    lines[0] += concat("<th", style, escape_html(heading), "</th>");
    for (size_t row = 0; row < rows_.size(); ++row) {
      lines[row + 1] += concat("<td", style, escape_html(rows_[row][column]), "</td>");
    }
  }
  std::string html = concat("<table><thead><tr>", lines[0], "</tr></thead><tbody>\n");
  for (const std::string& line : std::span(lines).subspan(1))
    html += concat("<tr>", line, "</tr>\n");
  return html + "</tbody></table>\n";
}

}  // namespace hr
