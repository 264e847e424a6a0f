#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/gather/convert.hpp"
#include "tensor/shape.hpp"

namespace hr {

// A column is one named field of the rows, such as "image". The public API and its messages call it
// a stream, which in the core is only a device's queue.
struct ColumnSpec {
  std::string name;
  DType dtype = DType::float32;
  Shape item;  // Of a row, or of one step of a sequence.
  bool sequences = false;

  std::string lengths_name() const { return name + "_lengths"; }
};

// Refuses a column whose name is empty or taken by one of `others`, or whose batches would have too
// many axes.
void check_new_column(const ColumnSpec& column, std::span<const ColumnSpec> others);

// One column's rows, readable in any order and from several threads.
class Column {
 public:
  explicit Column(ColumnSpec spec) : spec_(std::move(spec)) {}
  Column(const Column&) = delete;
  Column& operator=(const Column&) = delete;
  virtual ~Column() = default;

  const ColumnSpec& spec() const { return spec_; }

  // The items in a row: 1 unless the column is of sequences.
  virtual int64_t length(int64_t row) const = 0;

  // Fills `out` (rows, steps, item...) with the converted items, and zeros after each row's length.
  virtual void gather(std::span<const int64_t> rows, int64_t steps, const Converter& convert,
                      std::byte* out) const = 0;

 private:
  ColumnSpec spec_;
};

using Columns = std::vector<std::shared_ptr<const Column>>;

}  // namespace hr
