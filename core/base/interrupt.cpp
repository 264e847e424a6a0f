#include "base/interrupt.hpp"

#include <atomic>
#include <thread>

#include "base/callback_gate.hpp"
#include "base/deadline.hpp"
#include "base/error.hpp"
#include "base/os.hpp"

namespace hr {
namespace {

struct ThreadInterrupt {
  InterruptCallback callback;
  Deadline next_ask = kNoDeadline;  // Until the call's first check.
  bool asking = false;
};

thread_local ThreadInterrupt thread_interrupt;
std::atomic<int> asking_threads{0};
std::atomic<int> interrupt_pauses{0};

int own_asks() { return thread_interrupt.asking ? 1 : 0; }

[[maybe_unused]] const bool kResetInChild = [] {
  os::on_fork({.child = [] {
    asking_threads = own_asks();
    interrupt_pauses = 0;
  }});
  return true;
}();

bool ask_program(ThreadInterrupt& thread) {
  const InterruptCallback callback = thread.callback;
  int32_t answer = 0;
  ++asking_threads;
  thread.asking = true;
  if (interrupt_pauses == 0) call_foreign([&] { answer = callback.function(callback.context); });
  thread.asking = false;
  --asking_threads;
  return answer != 0;
}

}  // namespace

void check_interrupt() {
  ThreadInterrupt& thread = thread_interrupt;
  if (thread.callback.function == nullptr || thread.asking) return;
  if (thread.next_ask != kNoDeadline) {
    if (Clock::now() < thread.next_ask) return;
    if (ask_program(thread)) fail(Code::interrupted, "the call was interrupted");
  }
  thread.next_ask = deadline_after(kInterruptPeriodMs);
}

InterruptCallback& this_thread_interrupt() { return thread_interrupt.callback; }

void restart_interrupt_period() { thread_interrupt.next_ask = kNoDeadline; }

void refuse_in_interrupt_callback() {
  if (!thread_interrupt.asking) return;
  fail(Code::state, "a callback or a signal handler cannot use a model, a trainer or a group amid ",
       "a model's loop");
}

void pause_interrupts() {
  ++interrupt_pauses;
  while (asking_threads > own_asks()) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void resume_interrupts() { --interrupt_pauses; }

}  // namespace hr
