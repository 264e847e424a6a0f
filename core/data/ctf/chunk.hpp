#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/ctf/format.hpp"
#include "data/ctf/text_file.hpp"

namespace hr::ctf {

// One column's samples in a chunk.
struct Samples {
  std::vector<uint32_t> row_starts;     // Of sequences: each one's first sample, then the total.
  std::vector<uint32_t> sample_starts;  // Of sparse samples: each one's first pair, then the total.
  std::vector<uint32_t> indices;        // One for each pair, or for each one-hot sample.
  std::vector<float> values;            // One for each pair, or `dimension` for each dense sample.
  uint32_t count = 0;

  int64_t first(int64_t row) const { return row_starts.empty() ? row : row_starts[row]; }
  int64_t length(int64_t row) const { return first(row + 1) - first(row); }
};

// The rows in a run of whole sequences.
struct Chunk {
  int64_t rows = 0;
  std::vector<Samples> columns;
  std::vector<std::string> undeclared;  // The first few other columns that it has.
};

struct Grammar {
  std::span<const ColumnFormat> columns;
  bool sequences = false;  // Whether ids join lines into rows.
};

// An outline has the rows and the counts of samples, but leaves the values unread and unchecked.
enum class Depth : uint8_t { outline, values };

Chunk parse_chunk(const TextFile& file, int64_t begin, int64_t end, const Grammar& grammar,
                  Depth depth);

// The end of a message about a missing column, which may be there under another name.
std::string undeclared_hint(std::span<const std::string> undeclared);

}  // namespace hr::ctf
