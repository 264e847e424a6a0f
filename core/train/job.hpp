#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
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

// See hr_log_options.
struct LogOptions {
  std::string folder;
  std::optional<Names> metrics;
  int64_t every = 100;
};

// A loop over a feeder's epochs that runs in slices, so that its caller can show progress or stop.
// Slices are a matter of time, so ranks differ in where theirs end, and do nothing together there.
class Job {
 public:
  static std::shared_ptr<Job> fit(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder,
                                  int64_t epochs);
  static std::shared_ptr<Job> evaluate(const std::shared_ptr<Trainer>& trainer,
                                       std::shared_ptr<Feeder> feeder, Names outputs);
  virtual ~Job() { end_reservation(); }

  // Only before the first advance.
  void set_log(LogOptions options);

  // Works until the slice's time is up or an epoch ends. After an error the job is over.
  Progress advance();

  // Of a finished job: the mean loss of each epoch of a fit, or each mean of an evaluation.
  std::vector<double> results() const;

  // Advances to the end, and returns the results.
  std::vector<double> complete();

 protected:
  Job(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder, int64_t epochs);

  Trainer& trainer() const { return *trainer_; }
  Group& group() const { return trainer_->group(); }
  Feeder& feeder() const { return *feeder_; }
  const std::optional<LogOptions>& log() const { return log_; }

 private:
  // Returns the outputs whose means the job takes.
  virtual Names start() = 0;

  // Returns the feeder's ticket.
  virtual int64_t begin_pass() = 0;

  virtual void begin_epoch() {}
  virtual void take(const Batch& batch, EpochMeans& means) = 0;

  // For as long as this returns true, the epoch goes on though this rank has no more batches.
  virtual bool help_other_ranks(const EpochMeans& means) = 0;

  // Returns the epoch's results.
  virtual std::vector<double> end_epoch(const EpochMeans& means) = 0;

  void open_epoch();
  void end_reservation();

  // Whether the epoch has ended.
  bool work_until(Deadline deadline);

  std::shared_ptr<Trainer> trainer_;
  std::shared_ptr<Feeder> feeder_;
  int64_t epochs_;
  std::optional<LogOptions> log_;
  Names outputs_;  // Empty until the job has started.
  Clock::time_point start_ = Clock::now();

  mutable TurnLock mutex_;
  bool reserves_trainer_ = false;
  Progress progress_;
  int64_t ticket_ = 0;
  bool out_of_batches_ = false;
  std::unique_ptr<EpochMeans> means_;  // Null between epochs.
  std::vector<double> results_;
  bool failed_ = false;
};

}  // namespace hr
