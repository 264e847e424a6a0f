#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/deadline.hpp"
#include "data/feeder.hpp"
#include "train/epoch_means.hpp"
#include "train/trainer.hpp"

namespace hr {

// The fields are those of hr_progress.
struct Progress {
  int64_t epoch = 0;
  int64_t batch = 0;
  int64_t batch_count = -1;
  int64_t samples = 0;
  double seconds = 0;
  double loss = NAN;
  bool epoch_finished = false;
  bool finished = false;
};

// A loop over a feeder's epochs that runs in slices, so that its caller can show progress or stop.
class Job {
 public:
  static std::shared_ptr<Job> fit(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder,
                                  int64_t epochs);
  static std::shared_ptr<Job> evaluate(std::shared_ptr<Trainer> trainer,
                                       std::shared_ptr<Feeder> feeder, Names outputs);

  // Works until the slice's time is up or an epoch ends. After an error the job is over.
  Progress advance();

  // Of a finished job: the mean of each output, for one epoch after another.
  std::vector<double> results() const;

  // Advances to the end, and returns the results.
  std::vector<double> complete();

 private:
  // `first` marks an epoch's first batch.
  using Work = std::function<void(const Batch&, bool first, EpochMeans&)>;

  Job(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder, int64_t epochs,
      Names outputs, Work work);

  void begin_epoch();

  // Whether the epoch has ended.
  bool work_until(Deadline deadline);

  std::shared_ptr<Trainer> trainer_;
  std::shared_ptr<Feeder> feeder_;
  int64_t epochs_;
  Names outputs_;
  Work work_;
  Clock::time_point start_ = Clock::now();

  mutable std::mutex mutex_;
  Progress progress_;
  int64_t ticket_ = 0;
  std::unique_ptr<EpochMeans> means_;  // Null between epochs.
  std::vector<double> results_;
  bool failed_ = false;
};

}  // namespace hr
