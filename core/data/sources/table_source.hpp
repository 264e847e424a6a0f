// Sources whose rows are numbered, so that they can be shuffled, sharded, weighted and split.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "data/sampling/row_runs.hpp"
#include "data/sources/source.hpp"

namespace hr {

// Rows that can be read by their numbers. It never changes, and is shared by threads and sources.
class Table {
 public:
  // One feeder's way to the rows. `upcoming` are the blocks that its epoch still needs, the soonest
  // first.
  using Cursor = std::function<StagingBuffer(Gatherer& gatherer, const Selection& selection,
                                             std::span<const int64_t> upcoming)>;

  Table(std::vector<ColumnSpec> specs, Blocks blocks)
      : specs_(std::move(specs)), blocks_(std::move(blocks)) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  virtual ~Table() = default;

  const std::vector<ColumnSpec>& specs() const { return specs_; }
  const Blocks& blocks() const { return blocks_; }

  // The steps of a row's longest sequence.
  virtual int64_t longest_length(int64_t /*row*/) const { return 0; }

  // As Reader::calls_back.
  virtual bool calls_back() const { return false; }

  // Only if the rows are windows: how many of those before a window hold some of its targets. Each
  // run of a source's rows is then one series.
  virtual std::optional<int64_t> window_overlap() const { return std::nullopt; }

  // The cursor must not outlive the table.
  virtual Cursor open(const Sampling& sampling) const = 0;

 protected:
  // For columns whose rows are all at hand.
  static Cursor cursor_over(Columns columns) {
    return [columns = std::move(columns)](Gatherer& gatherer, const Selection& selection, auto) {
      return gatherer.gather(columns, selection.rows, selection.leading);
    };
  }

 private:
  std::vector<ColumnSpec> specs_;
  Blocks blocks_;
};

// All of a table's rows, or some of them.
class TableSource final : public Source {
 public:
  explicit TableSource(const std::shared_ptr<const Table>& table)
      : TableSource(table, RowRuns(table->blocks().rows())) {}
  TableSource(std::shared_ptr<const Table> table, RowRuns rows)
      : table_(std::move(table)), rows_(std::make_shared<RowRuns>(std::move(rows))) {}

  int64_t row_count() const override { return rows_->size(); }
  std::span<const ColumnSpec> specs() const override { return table_->specs(); }
  std::unique_ptr<Reader> open(const FeederOptions& options) const override;

  const std::shared_ptr<const Table>& table() const { return table_; }
  const RowRuns& rows() const { return *rows_; }
  bool whole() const { return row_count() == table_->blocks().rows(); }

 private:
  std::shared_ptr<const Table> table_;
  std::shared_ptr<const RowRuns> rows_;
};

}  // namespace hr
