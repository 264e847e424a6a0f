#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "data/ctf/chunk.hpp"
#include "data/gather/column.hpp"
#include "data/sampling/row_order.hpp"

namespace hr::ctf {

// A CTF file after one pass over it, which finds its chunks and their rows. It never changes.
// A file that fits in the window is parsed by that pass, and kept.
class IndexedFile {
 public:
  IndexedFile(std::string_view path, std::vector<ColumnFormat> columns, const Options& options);

  const std::vector<ColumnFormat>& columns() const { return columns_; }
  const std::vector<ColumnSpec>& specs() const { return specs_; }
  const Blocks& blocks() const { return blocks_; }

  // The steps of a row's longest sequence, in a file that has sequences.
  int64_t longest_length(int64_t row) const { return longest_lengths_[row]; }

  bool kept() const { return !kept_.empty(); }
  std::shared_ptr<const Chunk> load(int64_t chunk) const;

 private:
  Chunk parse(int64_t chunk, Depth depth) const;
  void index(Depth depth);

  std::vector<ColumnFormat> columns_;
  TextFile file_;
  bool sequences_;
  std::vector<ColumnSpec> specs_;
  std::vector<int64_t> offsets_;
  Blocks blocks_{{0}};
  std::vector<uint32_t> longest_lengths_;
  std::vector<std::shared_ptr<const Chunk>> kept_;
};

}  // namespace hr::ctf
