#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "train/job.hpp"

namespace hr {

// What a fit records for TensorBoard. Every rank makes the same calls, and rank 0 writes.
class FitLog {
 public:
  // `outputs` are those of the fit's means. A folder that cannot be written is found at once.
  FitLog(const Trainer& trainer, const Feeder& feeder, const LogOptions& options, Names outputs);

  void begin_epoch(const EpochMeans& means);
  void count_step(int64_t rows, const EpochMeans& means);

  // Records the steps since the last record, if there are any.
  void flush(const EpochMeans& means);

  void write_together(const std::vector<Scalar>& scalars);

 private:
  // The steps since the last record.
  struct Stretch {
    std::vector<RunningMean> sums_before;
    double waited_before = 0;
    Clock::time_point start = Clock::now();
    int64_t steps = 0;
    int64_t rows = 0;
  };

  void write(const std::vector<Scalar>& scalars) const;

  const Trainer& trainer_;
  const Feeder& feeder_;
  Group& group_;
  std::string folder_;
  int64_t every_;
  Names outputs_;
  Stretch stretch_;
};

// This rank's own sums, once all ranks of a fit have theirs.
std::vector<RunningMean> read_together(Group& group, const EpochMeans& means);

}  // namespace hr
