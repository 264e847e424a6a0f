#include "runtime/executor/queued_calls.hpp"

#include <new>
#include <utility>

#include "base/error.hpp"

namespace hr {
namespace {

class CallError final : public DeferredError {
 public:
  CallError(std::shared_ptr<FaultReport> own, std::shared_ptr<QueuedCalls> earlier)
      : own_(std::move(own)), earlier_(std::move(earlier)) {}

  void raise_if_failed() const override {
    if (own_) own_->raise_if_failed();
    earlier_->raise_unheard();
  }

 private:
  std::shared_ptr<FaultReport> own_;
  std::shared_ptr<QueuedCalls> earlier_;
};

}  // namespace

FaultReport::FaultReport(Device& device, std::shared_ptr<const Plan> plan)
    : memory_(device.allocate_pinned(sizeof(Fault))), plan_(std::move(plan)) {
  new (memory_->data()) Fault;
}

void FaultReport::raise_if_failed() {
  if (!failed()) return;
  heard_ = true;
  if (fault()->site == Fault::kNonFinite) fail(Code::non_finite, (*messages_)[fault()->value]);
  plan_->raise(*fault());
}

void QueuedCalls::add(EventPtr done, std::shared_ptr<FaultReport> report) {
  std::unique_lock lock(mutex_);
  in_flight_.push_back({std::move(done), std::move(report)});
  while (in_flight_.size() > kMostInFlight) {
    const EventPtr oldest = in_flight_.front().done;
    lock.unlock();
    if (!oldest->done()) oldest->wait();
    lock.lock();
    if (!in_flight_.empty() && in_flight_.front().done == oldest) retire_oldest();
  }
}

void QueuedCalls::raise_unheard() {
  std::unique_lock lock(mutex_);
  while (!in_flight_.empty() && in_flight_.front().done->done()) retire_oldest();
  const std::shared_ptr<FaultReport> failed = std::exchange(first_failed_, nullptr);
  lock.unlock();
  if (failed && failed->unheard()) failed->raise_if_failed();
}

std::shared_ptr<const DeferredError> QueuedCalls::deferred_error(
    std::shared_ptr<FaultReport> report) {
  return std::make_shared<CallError>(std::move(report), shared_from_this());
}

void QueuedCalls::retire_oldest() {
  const std::shared_ptr<FaultReport>& report = in_flight_.front().report;
  const bool has_unheard = first_failed_ && first_failed_->unheard();
  if (report && report->unheard() && !has_unheard) first_failed_ = report;
  in_flight_.pop_front();
}

}  // namespace hr
