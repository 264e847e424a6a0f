// Lets the program cancel a call whose length depends on its data, such as an ONNX Loop.
#pragma once

#include <cstdint>

namespace hr {

// How often the program is asked whether a long call or wait should end.
inline constexpr int64_t kInterruptPeriodMs = 100;

// For each iteration of a loop, on the thread that made the call. It costs a look at the clock, and
// once in each period asks the thread's callback. Raises an error if that says so.
void check_interrupt();

// See hr_set_thread_interrupt.
struct InterruptCallback {
  int32_t (*function)(void* context) = nullptr;
  void* context = nullptr;
};

InterruptCallback& this_thread_interrupt();

// For the start of each call into the library, so that a short call never asks.
void restart_interrupt_period();

// The callback runs amid a call that holds a model's locks, so it must not wait for them.
void refuse_in_interrupt_callback();

// Between these two, no other thread is in its callback. Python needs that around `fork`, which
// holds the GIL while it waits for running calls, whose callbacks would wait for the GIL.
void pause_interrupts();
void resume_interrupts();

}  // namespace hr
