// The process-wide pool that CPU work is shared over.
#pragma once

#include <cstdint>

#include "base/function_ref.hpp"

namespace hr {

inline constexpr int kMaxThreads = 1024;

// The calling thread counts as one.
int thread_count();
void set_thread_count(int count);

// Runs task(0) to task(count - 1) and returns when all are done, rethrowing an exception of theirs.
// Each thread starts on its own contiguous share, so equal calls find their data in the same
// caches, and then takes what others have not begun, so a sleeping or preempted worker delays
// nobody. When the pool is busy with another call, the tasks run on the calling thread.
void parallel_tasks(int64_t count, FunctionRef<void(int64_t)> task);

// Runs task(phase, 0) to task(phase, count - 1) for one phase after another, in a single call to
// the pool: between phases, threads only look at each other's progress. Tasks are shared out as
// above, the same way in every phase. `task` must not throw.
//
// A thread goes through its share forwards in even phases and backwards in odd ones, so that each
// begins with the data that the last has left in its cache. `following` is its next task after this
// one, or -1 if there is no telling.
struct PhaseTask {
  int64_t phase;
  int64_t index;
  int64_t following;
};
void parallel_phases(int64_t phases, int64_t count, int64_t threads,
                     FunctionRef<void(PhaseTask)> task);

// Cuts [0, size) into at most one range a thread, each of `grain` items or more.
void parallel_ranges(int64_t size, int64_t grain, FunctionRef<void(int64_t, int64_t)> range);

}  // namespace hr
