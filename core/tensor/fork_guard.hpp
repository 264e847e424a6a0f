#pragma once

namespace hr {

// While one exists, `fork` waits in other threads. So a child finds no work half done, and none of
// the locks held that are taken only under a guard. Guards nest.
//
// Whoever forks may hold any lock of the program's, such as Python's GIL. So the work under a guard
// must call no foreign code, and wait for no feeder, rank or TurnLock.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

}  // namespace hr
