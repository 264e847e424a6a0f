#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/function_ref.hpp"

namespace hr {

// Threads for gathering and parsing. They are not the compute pool's, since a training step that
// finds the pool taken runs on one thread. They start when first needed, and never spin.
class WorkerPool {
 public:
  WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // Runs task(0) to task(count - 1), on the calling thread too. If some throw, it rethrows the
  // exception of the lowest, and higher ones may not have run.
  void run(int64_t count, FunctionRef<void(int64_t)> task);

  // Offers work that is worth doing early. It may never run, and must not throw.
  void offer(std::function<void()> work);

  // How many tasks are worth making of a copy of this size.
  static int64_t parts_for(int64_t bytes);

 private:
  struct Queue;

  std::unique_ptr<Queue> queue_;
  uint64_t fork_generation_;
};

}  // namespace hr
