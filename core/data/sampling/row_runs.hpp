#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hr {

// Some of a table's rows, in ascending order, held as runs of consecutive ones. A row's index is
// its place among them.
class RowRuns {
 public:
  struct Run {
    int64_t first;
    int64_t count;
  };

  RowRuns() = default;
  explicit RowRuns(int64_t row_count) { append({0, row_count}); }

  // It comes after the others, and stays a run of its own. An empty one is left out.
  void append(Run run);
  // It comes after the others, and extends the last run if it can.
  void append_row(int64_t row);

  int64_t size() const { return starts_.back(); }
  int64_t run_count() const { return std::ssize(firsts_); }
  Run run(int64_t place) const { return {firsts_[place], starts_[place + 1] - starts_[place]}; }
  // The place of the run that holds the row with this index.
  int64_t run_of(int64_t index) const;

  // Replaces each index with its row.
  void to_rows(std::span<int64_t> indices) const;
  // Writes all the rows to `out`, which has room for size() of them.
  void list(int64_t* out) const;
  // How many of the rows come before the table's `row`.
  int64_t count_before(int64_t row) const;

 private:
  std::vector<int64_t> firsts_;
  std::vector<int64_t> starts_{0};  // The index of each run's first row, and then the size.
};

}  // namespace hr
