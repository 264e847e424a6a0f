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

// See hr_fit_options.
struct FitOptions {
  std::optional<Names> metrics;
  std::shared_ptr<Feeder> validation;
  std::optional<std::string> monitor;
  std::optional<Mode> mode;
  std::optional<int64_t> patience;
  double min_delta = 0;
  std::optional<bool> keep_best;
  std::optional<std::string> checkpoint;
  int64_t checkpoint_every = 1;
  std::optional<int64_t> checkpoint_every_steps;
};

// See hr_evaluation_options.
struct EvaluationOptions {
  std::vector<CarryLink> carry;
  std::shared_ptr<Group> group = std::make_shared<Group>();
};

// A loop over a feeder's epochs that runs in slices, so that its caller can show progress or stop.
// Slices are a matter of time, so ranks differ in where theirs end, and do nothing together there.
class Job {
 public:
  static std::shared_ptr<Job> fit(const std::shared_ptr<Trainer>& trainer,
                                  std::shared_ptr<Feeder> feeder, int64_t epochs,
                                  FitOptions options = {});
  static std::shared_ptr<Job> evaluate(const std::shared_ptr<Trainer>& trainer,
                                       std::shared_ptr<Feeder> feeder, Names outputs);
  static std::shared_ptr<Job> evaluate(std::shared_ptr<const Model> model,
                                       std::shared_ptr<Feeder> feeder, Names outputs,
                                       const EvaluationOptions& options);
  virtual ~Job() { end_reservation(); }

  // Only before the first advance.
  void set_log(LogOptions options);

  // Works until the slice's time is up or an epoch ends. After an error the job is over.
  Progress advance();
  Progress advance(Deadline deadline);

  // Of a finished job: the mean loss of each epoch of a fit, or each mean of an evaluation.
  std::vector<double> results() const;

  // Advances to the end, and returns the results.
  std::vector<double> complete();

 protected:
  // What a job works on.
  struct Subject {
    std::shared_ptr<const Model> model;
    std::shared_ptr<Group> group;
    std::shared_ptr<Trainer> trainer;  // Null for a model that is evaluated by itself.

    static Subject of(const std::shared_ptr<Trainer>& trainer) {
      return {trainer->model(), trainer->group(), trainer};
    }
  };

  // One that is `finished` does nothing at all.
  Job(Subject subject, std::shared_ptr<Feeder> feeder, bool finished = false);

  const Model& model() const { return *subject_.model; }
  Group& group() const { return *subject_.group; }
  Trainer& trainer() const { return *subject_.trainer; }
  Feeder& feeder() const { return *feeder_; }
  const std::optional<LogOptions>& log() const { return log_; }

 private:
  // Returns the outputs whose means the job takes.
  virtual Names start() = 0;

  // Returns the feeder's ticket.
  virtual int64_t begin_pass() = 0;

  virtual void begin_epoch(const EpochMeans& /*means*/) {}

  // The feeder's position is held during these two, and is free again by `after_batch`.
  virtual void take(const Batch& batch, EpochMeans& means) = 0;
  virtual void run_out() {}
  virtual void after_batch() {}

  // For as long as this returns true, the epoch goes on though this rank has no more batches.
  virtual bool help_other_ranks(const EpochMeans& means) = 0;

  // Follows the batches of all ranks, and is repeated until it returns true.
  virtual bool wrap_up(Deadline /*deadline*/) { return true; }

  // Returns the epoch's results.
  virtual std::vector<double> end_epoch(const EpochMeans& means) = 0;

  // Is asked before the first epoch and after each, until it returns true.
  virtual bool finish_after(int64_t epochs) = 0;

  // Such a job is cancelled only between slices. A step that was dropped would lose its batch, and
  // the training could not be resumed exactly.
  virtual bool trains() const { return false; }

  void run_slice(Deadline deadline);
  void open_epoch();
  void end_reservation();

  // Whether the epoch has ended.
  bool work_until(Deadline deadline);

  enum class Phase : uint8_t { batches, helping, wrapping_up };

  Subject subject_;
  std::shared_ptr<Feeder> feeder_;
  std::optional<LogOptions> log_;
  Names outputs_;  // Empty until the job has started.
  Clock::time_point start_ = Clock::now();

  mutable TurnLock mutex_;
  bool reserves_trainer_ = false;
  Progress progress_;
  int64_t ticket_ = 0;
  Phase phase_ = Phase::batches;
  std::unique_ptr<EpochMeans> means_;  // Null between epochs.
  std::vector<double> results_;
  bool failed_ = false;
};

}  // namespace hr
