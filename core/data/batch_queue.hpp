#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>

#include "data/feeder.hpp"
#include "data/sources/source.hpp"

namespace hr {

// All that a feeder's thread and its consumers share: which pass is under way, how far it has got,
// and the batches made ahead. Batches are never released under its lock.
class BatchQueue {
 public:
  struct Position {
    Epoch epoch;
    int64_t batches = 0;  // Delivered.
  };

  // One run through an epoch, or through what is left of it.
  struct Pass {
    int64_t ticket = 0;
    Position start;
  };

  // The producer stays `prefetch` batches ahead, or further if it `may_burst` and they are small.
  BatchQueue(uint64_t seed, int64_t prefetch, bool may_burst);

  // The consumers' side. See Feeder.
  int64_t begin_pass();
  int64_t begin_extra_pass();
  Feeder::Outcome pop(int64_t ticket, Deadline deadline, Batch& out);
  Position position() const;
  void set_epoch(int64_t epoch);
  void restore(const Position& position);
  Feeder::Stats stats() const;
  void close();

  // The producer's side. The waits end empty or false when the pass, or the queue, is over.
  std::optional<Pass> wait_for_pass(int64_t last_ticket);
  bool wait_for_room(int64_t ticket);
  void push(int64_t ticket, Batch batch, double gather_seconds);
  void finish(int64_t ticket, std::exception_ptr failure);

 private:
  enum class Phase : uint8_t { idle, producing, produced, failed, ended };

  using Lock = std::unique_lock<std::mutex>;

  Lock lock_open() const;
  Position reached() const;
  void check_ticket(int64_t ticket) const;
  bool wait_for_news(Lock& lock, Deadline deadline);
  Feeder::Outcome end_pass();

  // These two unlock. The first returns the next ticket.
  int64_t abandon_pass(Lock& lock, Phase phase);
  void announce(Lock& lock);

  const int64_t prefetch_;
  const bool may_burst_;

  mutable std::mutex mutex_;
  std::condition_variable producer_;
  std::condition_variable consumers_;
  std::atomic<uint64_t> news_{0};  // Counts what a consumer may be waiting for.
  bool closed_ = false;

  Pass pass_;
  Phase phase_ = Phase::idle;
  Position delivered_;
  Position upcoming_;
  bool upcoming_chosen_ = false;  // By the user, since the pass began.
  std::optional<Position> before_extra_pass_;
  std::deque<Batch> ready_;
  std::exception_ptr failure_;  // To be raised after the batches that are ready.

  int64_t depth_;         // The producer rests when this many batches are ready,
  int64_t refill_level_;  // until there are only this many.
  bool producer_rests_ = false;

  Feeder::Stats stats_;
};

}  // namespace hr
