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

// Columns of text for a terminal.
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

  // A column whose cells are all empty is left out, and a very long cell widens no other.
  std::string text() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace hr
