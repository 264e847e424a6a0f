// Every call into foreign code passes one gate. A language runtime closes it before it exits, since
// a callback into a half-finalised interpreter aborts the process.
#pragma once

#include "base/function_ref.hpp"

namespace hr {

// Runs `callback` and returns true, unless the gate is closed.
bool call_foreign(FunctionRef<void()> callback);

// Waits a bounded time for the callbacks that other threads are running.
void close_callback_gate();

// Memory or a context that the caller lends. Its deleter runs when the last holder lets go, but
// only once it is accepted: a call that fails leaves the memory with the caller.
class ExternalBuffer {
 public:
  using Deleter = void (*)(void*);

  ExternalBuffer(Deleter deleter, void* context) : deleter_(deleter), context_(context) {}
  ExternalBuffer(const ExternalBuffer&) = delete;
  ExternalBuffer& operator=(const ExternalBuffer&) = delete;
  ~ExternalBuffer();

  void accept() { accepted_ = true; }

 private:
  Deleter deleter_;
  void* context_;
  bool accepted_ = false;
};

}  // namespace hr
