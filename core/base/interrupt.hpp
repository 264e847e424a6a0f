// Lets the program cancel a call whose length depends on its data, such as an ONNX Loop.
#pragma once

#include <cstdint>

namespace hr {

// How often the program is asked whether a long call or wait should end.
inline constexpr int64_t kInterruptPeriodMs = 100;

// For each iteration of a loop, on the thread that made the call. It costs a look at the clock, and
// once in each period reads the cancel flag, even amid a fit's step, and asks the thread's
// callback. Raises Code::interrupted if that says so. The callback is foreign code, so the caller
// must hold no ForkGuard, and so no lock on the weights.
void check_interrupt();

// See hr_set_thread_interrupt.
struct InterruptCallback {
  int32_t (*function)(void* context) = nullptr;
  void* context = nullptr;
};

InterruptCallback& this_thread_interrupt();

// For the start of each call into the library and each batch of a job, so that short ones never
// ask.
void restart_interrupt_period();

}  // namespace hr
