// Makes batches on a thread of its own, ahead of the consumer, and moves them to a device.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/deadline.hpp"
#include "base/locks.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

class Source;
struct FeederOptions;

// On a GPU the tensors may still be on their way: order their use after their pending event.
struct Batch {
  TensorMap tensors;
  int64_t rows = 0;
};

// Every method may be called from any thread.
class Feeder {
 public:
  enum class Outcome : uint8_t { batch, end, timeout };

  // These two mirror hr_feeder_state and hr_feeder_stats.
  struct State {
    uint64_t seed = 0;
    int64_t epoch = 0;
    int64_t batches = 0;
    uint64_t fingerprint = 0;
  };

  struct Stats {
    int64_t batches = 0;
    int64_t rows = 0;
    int64_t bytes = 0;
    double gather_seconds = 0;
    double copy_seconds = 0;
    double wait_seconds = 0;
  };

  Feeder(const Source& source, const FeederOptions& options);
  Feeder(const Feeder&) = delete;
  Feeder& operator=(const Feeder&) = delete;
  ~Feeder();

  // Starts the next epoch, or resumes a restored one, and abandons any that is under way. Returns
  // the ticket that names this pass.
  int64_t begin_epoch();

  // The same for a pass over the whole of the present epoch that leaves the position as it is.
  int64_t begin_extra_pass();

  // Sets `out` only if the outcome is a batch. A failure of the source is raised after the batches
  // that came before it, and ends the pass.
  Outcome next(int64_t ticket, Deadline deadline, Batch& out);

  // A job holds this from taking a batch until it has trained on it, and a checkpoint for as long
  // as it needs the position and the weights to agree.
  std::unique_lock<TurnLock> hold_position() const { return std::unique_lock(position_lock_); }

  // In the epoch under way, or else in the next one; -1 if the source cannot tell.
  int64_t batch_count() const;

  // Of the tensors in each batch; none if the source cannot tell.
  const std::vector<std::string>& tensor_names() const;

  void set_epoch(int64_t epoch);
  State state() const;
  void set_state(const State& state);
  Stats stats() const;

  // Stops the thread and lets go of the source.
  void close() noexcept;

 private:
  struct Shared;

  // Fails if the feeder was inherited through fork.
  Shared& shared() const;

  // The thread holds it too, since a blocked callback can make it outlive the feeder.
  std::shared_ptr<Shared> shared_;
  mutable TurnLock position_lock_;
};

}  // namespace hr
