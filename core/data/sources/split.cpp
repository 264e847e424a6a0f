#include "data/sources/split.hpp"

#include <cmath>

#include "base/error.hpp"
#include "data/sampling/permutation.hpp"

namespace hr {
namespace {

struct Parts {
  RowRuns training;
  RowRuns validation;
};

// Rounded down, as by PyTorch's random_split.
int64_t held_out(int64_t count, double fraction) {
  return static_cast<int64_t>(std::floor(static_cast<double>(count) * fraction));
}

Parts deal_rows(const RowRuns& rows, double fraction, uint64_t key) {
  const Permutation mix(rows.size(), key);
  const int64_t held = held_out(rows.size(), fraction);
  Parts parts;
  for (int64_t place = 0, index = 0; place < rows.run_count(); ++place) {
    const auto [first, count] = rows.run(place);
    for (int64_t row = first; row < first + count; ++row) {
      (mix(index++) < held ? parts.validation : parts.training).append_row(row);
    }
  }
  return parts;
}

Parts cut_rows(const RowRuns& rows, double fraction) {
  int64_t wanted = rows.size() - held_out(rows.size(), fraction);
  Parts parts;
  for (int64_t place = 0; place < rows.run_count(); ++place) {
    const auto [first, count] = rows.run(place);
    const int64_t kept = std::min(count, wanted);
    parts.training.append({first, kept});
    parts.validation.append({first + kept, count - kept});
    wanted -= kept;
  }
  return parts;
}

// Neighbouring windows share their steps, so it is whole series that are dealt.
Parts deal_series(const RowRuns& windows, double fraction, uint64_t key) {
  const int64_t count = windows.run_count();
  const int64_t held = held_out(count, fraction);
  if (held == 0) {
    fail(Code::value, "a random split of windows holds out whole series, and ", fraction, " of ",
         count, " series is none; turn shuffle off to hold out the end of each");
  }
  const Permutation mix(count, key);
  Parts parts;
  for (int64_t series = 0; series < count; ++series) {
    (mix(series) < held ? parts.validation : parts.training).append(windows.run(series));
  }
  return parts;
}

// The `overlap` windows before each cut hold some of the validation targets, and go to neither
// part. A series that is too short for both parts is kept for training.
Parts cut_series(const RowRuns& windows, double fraction, int64_t overlap) {
  Parts parts;
  for (int64_t series = 0; series < windows.run_count(); ++series) {
    const auto [first, count] = windows.run(series);
    const int64_t wanted = held_out(count, fraction);
    const int64_t held = count > wanted + overlap ? wanted : 0;
    parts.training.append({first, held > 0 ? count - held - overlap : count});
    parts.validation.append({first + count - held, held});
  }
  return parts;
}

}  // namespace

SourceSplit split_source(const TableSource& source, double fraction, bool shuffle, uint64_t seed) {
  if (std::isnan(fraction) || fraction <= 0 || fraction >= 1) {
    fail(Code::value, "validation must be a fraction between 0 and 1, not ", fraction);
  }
  const RowRuns& rows = source.rows();
  const uint64_t key = derive_key(seed, "split");
  const std::optional<int64_t> overlap = source.table()->window_overlap();
  Parts parts;
  if (overlap) {
    parts = shuffle ? deal_series(rows, fraction, key) : cut_series(rows, fraction, *overlap);
  } else {
    parts = shuffle ? deal_rows(rows, fraction, key) : cut_rows(rows, fraction);
  }
  if (parts.training.size() == 0 || parts.validation.size() == 0) {
    fail(Code::value, "holding out ", fraction, " of ", rows.size(), overlap ? " windows" : " rows",
         " leaves none for ", parts.validation.size() == 0 ? "validation" : "training");
  }
  return {{source.table(), std::move(parts.training)},
          {source.table(), std::move(parts.validation)}};
}

}  // namespace hr
