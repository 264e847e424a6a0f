// Numbers, names and tables as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hr {

std::string fixed(double number, int decimals);
std::string with_commas(int64_t count);  // "1,024".
std::string as_bytes(int64_t bytes);     // "1.5 MB".

// UTF-8 with an escape for each character that would move the cursor, or reorder its neighbours.
std::string printable(std::string_view text);

// Printable, and with no character that HTML gives a meaning.
std::string escape_html(std::string_view text);

// What a report is written in. HTML is a part of a page, such as a notebook's, and has no styles
// that could reach the rest of it.
enum class Markup : uint8_t { text, html };

// Lines of plain text, as one part of a report.
std::string paragraph(Markup markup, std::initializer_list<std::string> lines);

// Around paragraphs and tables.
std::string whole_report(Markup markup, const std::string& parts);

// Columns of text.
class TextTable {
 public:
  enum class Align : uint8_t { left, right };

  struct Column {
    std::string_view heading;
    Align align = Align::left;
  };

  explicit TextTable(std::vector<Column> columns) : columns_(std::move(columns)) {}

  // One cell for each column. They are made printable.
  void add_row(std::vector<std::string> cells);

  // A column whose cells are all empty is left out, and so is a table without rows.
  std::string render(Markup markup) const;

 private:
  bool is_empty(size_t column) const;
  std::string text() const;  // A very long cell widens no other.
  std::string html() const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace hr
