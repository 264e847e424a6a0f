// Every call into foreign code passes one gate. A language runtime closes it before it exits, since
// a callback into a half-finalised interpreter aborts the process.
#pragma once

#include "base/function_ref.hpp"

namespace hr {

// Runs `callback` and returns true, unless the gate is closed.
bool call_foreign(FunctionRef<void()> callback);

// Waits a bounded time for the callbacks that other threads are running.
void close_callback_gate();

// The loan of a caller's memory or context. Its deleter runs when the last holder lets go, but only
// once the loan is accepted: a call that fails leaves the memory with the caller.
class Loan {
 public:
  using Deleter = void (*)(void*);

  Loan(Deleter deleter, void* context) : deleter_(deleter), context_(context) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  void accept() { accepted_ = true; }

 private:
  Deleter deleter_;
  void* context_;
  bool accepted_ = false;
};

}  // namespace hr
