#include "data/sources/array_source.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "data/sources/sampled_reader.hpp"

namespace hr {
namespace {

class ArrayReader final : public SampledReader {
 public:
  ArrayReader(const FeederOptions& options, const ArraySource& source, Columns columns)
      : SampledReader(options, source.specs(), {{0, source.row_count()}}),
        columns_(std::move(columns)) {}

 protected:
  int64_t longest_length(int64_t row) const override {
    int64_t longest = 0;
    for (const auto& column : columns_) {
      if (column->spec().sequences) longest = std::max(longest, column->length(row));
    }
    return longest;
  }

  const Columns& columns_with(std::span<const int64_t> /*rows*/,
                              std::span<const int64_t> /*upcoming*/) override {
    return columns_;
  }

 private:
  Columns columns_;
};

}  // namespace

void ArraySource::add(std::shared_ptr<const ArrayColumn> column) {
  check_new_column(column->spec(), specs_);
  columns_.reserve(columns_.size() + 1);  // So that the two lists cannot end up out of step.
  specs_.push_back(column->spec());
  columns_.push_back(std::move(column));
}

int64_t ArraySource::row_count() const {
  if (columns_.empty()) return 0;
  const ArrayColumn& first = *columns_.front();
  for (const auto& column : columns_) {
    if (column->row_count() == first.row_count()) continue;
    fail(Code::shape, "the streams differ in their number of rows: ", quote(first.spec().name),
         " has ", first.row_count(), ", but ", quote(column->spec().name), " has ",
         column->row_count());
  }
  return first.row_count();
}

std::unique_ptr<Reader> ArraySource::open(const FeederOptions& options) const {
  return std::make_unique<ArrayReader>(options, *this, columns());
}

StagingBuffer ArraySource::gather_all(Gatherer& gatherer) const {
  std::vector<int64_t> rows(row_count());
  std::iota(rows.begin(), rows.end(), 0);
  return gatherer.gather(columns(), rows, {std::ssize(rows)});
}

Columns ArraySource::columns() const {
  if (columns_.empty()) fail(Code::value, "the source has no streams");
  return {columns_.begin(), columns_.end()};
}

}  // namespace hr
