#pragma once

#include <cstddef>

namespace emulator {

// A stack of its own, switched to without a system call. One fiber runs at a time.
class Fiber {
 public:
  // The first resume calls `body`, which must never return.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Runs the fiber until it yields.
  void resume();
  static void yield();

 private:
  static void start();

  void (*body_)();
  std::byte* mapping_;
  void* stack_pointer_;
};

}  // namespace emulator
