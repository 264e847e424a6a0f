// Ends a call early when the program sets the thread's flag. See hr_set_thread_cancel_flag.
#pragma once

#include <cstdint>
#include <exception>

#include "base/function_ref.hpp"

namespace hr {

// Not an Error, so that code which tries another way after a failure does not catch it.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the call was cancelled"; }
};

// Another thread or a signal handler may write it. It may be null.
using CancelFlag = const volatile int32_t*;

// Returns the flag that the thread had.
CancelFlag exchange_cancel_flag(CancelFlag flag);

// Whether check_cancelled can ever throw on this thread.
bool is_cancellable();

// For the points at which work can be dropped with nothing changed. It reads one word and calls no
// foreign code, so it may run under any lock.
void check_cancelled();

// The same, even amid an Uncancellable. It is for work that may never end.
void check_cancelled_anyway();

// Moves `bytes` a few megabytes at a time, with a check before each piece.
void in_cancellable_pieces(int64_t bytes, FunctionRef<void(int64_t done, int64_t piece)> move);

// While one exists, check_cancelled does nothing on this thread.
class Uncancellable {
 public:
  Uncancellable();
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable();
};

// Makes Ctrl-C cancel the call that this thread is in, if any, unless the thread has another flag.
// The process's handler still runs.
void cancel_on_ctrl_c();

// For the start of each call into the library.
void forget_earlier_ctrl_c();

}  // namespace hr
