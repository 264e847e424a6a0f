#include "base/interrupt.hpp"

#include "base/callback_gate.hpp"
#include "base/cancellation.hpp"
#include "base/deadline.hpp"
#include "base/error.hpp"

namespace hr {
namespace {

thread_local InterruptCallback thread_interrupt;
thread_local Deadline next_ask = kNoDeadline;  // Until the call's first check.

}  // namespace

void check_interrupt() {
  if (next_ask != kNoDeadline) {
    if (Clock::now() < next_ask) return;
    check_cancelled_anyway();
    const InterruptCallback callback = thread_interrupt;
    int32_t answer = 0;
    if (callback.function != nullptr) {
      call_foreign([&] { answer = callback.function(callback.context); });
    }
    if (answer != 0) fail(Code::interrupted, "the call was interrupted");
  }
  next_ask = deadline_after(kInterruptPeriodMs);
}

InterruptCallback& this_thread_interrupt() { return thread_interrupt; }

void restart_interrupt_period() { next_ask = kNoDeadline; }

}  // namespace hr
