#include "data/sources/array_source.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace hr {

int64_t ArrayTable::longest_length(int64_t row) const {
  int64_t longest = 0;
  for (const auto& column : columns_) {
    if (column->spec().sequences) longest = std::max(longest, column->length(row));
  }
  return longest;
}

Table::Cursor ArrayTable::open(const Sampling& /*sampling*/) const {
  return cursor_over({columns_.begin(), columns_.end()});
}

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
  return snapshot().open(options);
}

TableSource ArraySource::snapshot() const {
  return TableSource(std::make_shared<ArrayTable>(specs_, columns(), row_count()));
}

StagingBuffer ArraySource::gather_all(Gatherer& gatherer) const {
  std::vector<int64_t> rows(row_count());
  std::iota(rows.begin(), rows.end(), 0);
  return gatherer.gather({columns().begin(), columns().end()}, rows, {std::ssize(rows)});
}

const ArrayColumns& ArraySource::columns() const {
  if (columns_.empty()) fail(Code::value, "the source has no streams");
  return columns_;
}

}  // namespace hr
