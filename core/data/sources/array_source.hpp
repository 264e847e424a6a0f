#pragma once

#include <memory>
#include <vector>

#include "data/gather/array_column.hpp"
#include "data/sources/table_source.hpp"

namespace hr {

using ArrayColumns = std::vector<std::shared_ptr<const ArrayColumn>>;

// The streams that an ArraySource had at one time.
class ArrayTable final : public Table {
 public:
  ArrayTable(std::vector<ColumnSpec> specs, ArrayColumns columns, int64_t row_count)
      : Table(std::move(specs), {{0, row_count}}), columns_(std::move(columns)) {}

  int64_t longest_length(int64_t row) const override;
  Cursor open(const Sampling& sampling) const override;

  const ArrayColumns& columns() const { return columns_; }

 private:
  ArrayColumns columns_;
};

// Columns in the caller's memory.
class ArraySource final : public Source {
 public:
  void add(std::shared_ptr<const ArrayColumn> column);

  // Fails if the columns disagree about it.
  int64_t row_count() const override;
  std::span<const ColumnSpec> specs() const override { return specs_; }
  std::unique_ptr<Reader> open(const FeederOptions& options) const override;

  // It does not see the streams that are added later.
  TableSource snapshot() const;

  // All the rows, as one batch.
  StagingBuffer gather_all(Gatherer& gatherer) const;

 private:
  const ArrayColumns& columns() const;

  std::vector<ColumnSpec> specs_;
  ArrayColumns columns_;
};

}  // namespace hr
