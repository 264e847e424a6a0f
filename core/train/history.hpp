// What a trainer remembers of its fits. Checkpoints hold all of it.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/feeder.hpp"
#include "formats/event_log.hpp"
#include "tensor/tensor_map.hpp"
#include "train/lr_schedule.hpp"

namespace hr {

// A table with a row for each epoch. A row that lacks a column has NaN there.
class History {
 public:
  History() = default;

  // From `columns()`.
  explicit History(const TensorMap& columns);

  int64_t size() const { return size_; }
  void append(std::span<const Scalar> row);

  // Copies, as float64.
  TensorMap columns() const;

 private:
  struct Column {
    std::string name;
    std::vector<double> values;
  };

  std::vector<Column> columns_;
  int64_t size_ = 0;
};

// How a fit judges its epochs by one validation metric. See hr_fit_options.
struct Monitor {
  std::string output;
  Mode mode = Mode::min;
  double min_delta = 0;
  std::optional<int64_t> patience;
  bool keep_best = false;

  // Scores can be compared if this is the same: "max accuracy".
  std::string goal() const { return (mode == Mode::min ? "min " : "max ") + output; }
};

// The best epoch of a fit. It outlasts a fit that is cancelled or killed, so that the next goes on.
struct BestEpoch {
  std::string goal;  // Empty once the fit has ended.
  double score = NAN;
  int64_t epoch = -1;  // Its row of the history.
  int64_t epochs_since = 0;
  TensorMap weights;  // On the host, as is the next. Empty unless they are kept.
  TensorMap average;
};

// An epoch that is not yet in the history.
struct OpenEpoch {
  TensorMap sums;  // The RunningMean of each output.

  // Where its batches have run out, if they have. The feeder itself has gone on to the next epoch.
  std::optional<Feeder::State> end;
};

}  // namespace hr
