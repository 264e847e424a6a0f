#include "data/sampling/row_runs.hpp"

#include <algorithm>
#include <numeric>

namespace hr {

void RowRuns::append(Run run) {
  if (run.count <= 0) return;
  firsts_.push_back(run.first);
  starts_.push_back(size() + run.count);
}

void RowRuns::append_row(int64_t row) {
  if (run_count() > 0 && firsts_.back() + run(run_count() - 1).count == row) {
    ++starts_.back();
  } else {
    append({row, 1});
  }
}

int64_t RowRuns::run_of(int64_t index) const {
  return std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
}

void RowRuns::to_rows(std::span<int64_t> indices) const {
  for (int64_t& index : indices) {
    const int64_t place = run_of(index);
    index += firsts_[place] - starts_[place];
  }
}

void RowRuns::list(int64_t* out) const {
  for (int64_t place = 0; place < run_count(); ++place) {
    std::iota(out + starts_[place], out + starts_[place + 1], firsts_[place]);
  }
}

int64_t RowRuns::count_before(int64_t row) const {
  const int64_t begun = std::ranges::lower_bound(firsts_, row) - firsts_.begin();
  if (begun == 0) return 0;
  return std::min(starts_[begun], starts_[begun - 1] + row - firsts_[begun - 1]);
}

}  // namespace hr
