#include "base/worker_pool.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "base/thread_pool.hpp"
#include "check.hpp"

namespace hr {
namespace {

TEST(worker_pool_runs_each_task_once_and_rethrows_the_lowest_failure) {
  set_thread_count(4);
  WorkerPool workers;
  for (int64_t count = 0; count < 200; ++count) {
    std::vector<int> runs(count);
    workers.run(count, [&](int64_t task) { ++runs[task]; });
    CHECK_EQUAL(std::ranges::count(runs, 1), count);
    CHECK_FAILS(Code::value, "task 3.", workers.run(count + 4, [](int64_t task) {
      if (task >= 3) fail(Code::value, "task ", task, ".");
    }));
  }
  set_thread_count(2);
}

// Each pair of tasks can finish only if it has two threads.
TEST(worker_pool_leaves_the_compute_pool_free) {
  set_thread_count(2);
  const auto rendezvous = [](std::atomic<int>& arrived) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
  };
  std::atomic<int> gathering{0};
  std::atomic<int> computing{0};
  WorkerPool().run(2, [&](int64_t task) {
    rendezvous(gathering);
    if (task == 0) parallel_tasks(2, [&](int64_t) { rendezvous(computing); });
  });
  CHECK_EQUAL(computing.load(), 2);
}

}  // namespace
}  // namespace hr
