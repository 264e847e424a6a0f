#pragma once

#include <memory>
#include <vector>

#include "data/array_column.hpp"
#include "data/source.hpp"

namespace hr {

// Streams in the caller's memory.
class ArraySource final : public Source {
 public:
  void add(std::shared_ptr<const ArrayColumn> column);

  // Fails if the streams disagree about it.
  int64_t row_count() const override;
  std::unique_ptr<Reader> open(const FeederOptions& options) const override;

  // All the rows, as one batch.
  Parcel gather_all(Gatherer& gatherer) const;

  const std::vector<StreamSpec>& streams() const { return streams_; }

 private:
  Columns columns() const;

  std::vector<StreamSpec> streams_;
  std::vector<std::shared_ptr<const ArrayColumn>> columns_;
};

}  // namespace hr
