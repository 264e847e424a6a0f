#pragma once

#include <memory>
#include <vector>

#include "data/gather/array_column.hpp"
#include "data/sources/source.hpp"

namespace hr {

// Columns in the caller's memory.
class ArraySource final : public Source {
 public:
  void add(std::shared_ptr<const ArrayColumn> column);

  // Fails if the columns disagree about it.
  int64_t row_count() const override;
  std::unique_ptr<Reader> open(const FeederOptions& options) const override;

  // All the rows, as one batch.
  StagingBuffer gather_all(Gatherer& gatherer) const;

  const std::vector<ColumnSpec>& specs() const { return specs_; }

 private:
  Columns columns() const;

  std::vector<ColumnSpec> specs_;
  std::vector<std::shared_ptr<const ArrayColumn>> columns_;
};

}  // namespace hr
