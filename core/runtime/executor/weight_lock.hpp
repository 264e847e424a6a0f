#pragma once

#include <condition_variable>
#include <limits>
#include <mutex>
#include <vector>

#include "tensor/fork_guard.hpp"

namespace hr {

// Many readers or one writer. On a GPU it covers only the queueing: the stream keeps the order.
//
// A waiting writer holds back new readers, so a model that is always being run can still be
// trained. But a reader goes ahead if one with at least twice its work is inside, since the writer
// has to wait for that one anyway. So nobody waits behind a much longer reader. And as the work of
// those who go ahead halves each time, the writer waits for at most twice the longest one's.
class WeightLock {
 public:
  class Reading {
   public:
    // `work` is an estimate of how long it will stay, in any unit that all readers share.
    Reading(WeightLock& lock, double work);
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading();

    // For a reader that learns of its work as it goes.
    void add_work(double more);

   private:
    friend WeightLock;

    ForkGuard whole_;
    WeightLock& lock_;
    double work_;
    double most_work_ = std::numeric_limits<double>::infinity();  // Finite if it has gone ahead.
    bool inside_ = false;
  };

  class Writing {
   public:
    explicit Writing(WeightLock& lock);
    Writing(const Writing&) = delete;
    Writing& operator=(const Writing&) = delete;
    ~Writing();

   private:
    ForkGuard whole_;
    WeightLock& lock_;
    std::lock_guard<std::mutex> turn_;
  };

  // How many readers and writers wait for readers or for a writer.
  int waiting() const;

 private:
  // Lets in the readers that need not wait.
  void admit_readers();

  std::mutex writers_;        // They take turns.
  mutable std::mutex mutex_;  // Guards the rest, and the readers' fields.
  std::condition_variable changed_;
  std::vector<Reading*> readers_;  // Inside or waiting.
  bool has_writer_ = false;        // It is inside once no reader is.
};

}  // namespace hr
