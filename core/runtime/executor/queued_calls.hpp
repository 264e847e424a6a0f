// A GPU finds a bad index or a NaN long after the call that queued it has returned. This is how the
// host still comes to hear of it.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/locks.hpp"
#include "runtime/compiler/plan.hpp"
#include "tensor/storage.hpp"

namespace hr {

// The message for each span that check_finite was given. Null where such a fault is no error.
using NonFiniteMessages = std::shared_ptr<const std::vector<std::string>>;

// Where the kernels of one call leave their fault.
class FaultReport {
 public:
  FaultReport(Device& device, std::shared_ptr<const Plan> plan);

  Fault* fault() const { return reinterpret_cast<Fault*>(memory_->data()); }

  // Keeps the memory from being reused before `event`, which follows the call's last kernel.
  void written_until(EventPtr event) { memory_->set_pending({std::move(event)}); }

  void set_messages(NonFiniteMessages messages) { messages_ = std::move(messages); }

  // These three are for after the call has run.
  bool failed() const {
    return fault()->site > 0 || (fault()->site == Fault::kNonFinite && messages_);
  }
  bool unheard() const { return failed() && !heard_; }
  void raise_if_failed();

 private:
  std::shared_ptr<Storage> memory_;
  std::shared_ptr<const Plan> plan_;
  NonFiniteMessages messages_;
  std::atomic<bool> heard_{false};
};

// The calls of one model that its device may not have finished.
class QueuedCalls : public std::enable_shared_from_this<QueuedCalls> {
 public:
  // `report` is for a call whose results may never be read, and is null otherwise. If the host is
  // too far ahead, this waits for the oldest call.
  void add(EventPtr done, std::shared_ptr<FaultReport> report);

  // Raises, once, the fault of a call that has finished.
  void raise_unheard();

  // For the results of a call: its own fault (`report` may be null), or else an earlier call's.
  std::shared_ptr<const DeferredError> deferred_error(std::shared_ptr<FaultReport> report);

 private:
  static constexpr size_t kMostInFlight = 8;

  struct Entry {
    EventPtr done;
    std::shared_ptr<FaultReport> report;
  };

  void retire_oldest();

  ForkSafeMutex mutex_;  // Nothing changes on the CPU, and a child cannot use a GPU.
  std::deque<Entry> in_flight_;
  std::shared_ptr<FaultReport> first_failed_;
};

}  // namespace hr
