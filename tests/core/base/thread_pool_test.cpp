#include "base/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "check.hpp"

namespace hr {
namespace {

bool each_task_runs_once(int64_t count) {
  std::vector<int> runs(count);
  parallel_tasks(count, [&](int64_t task) { ++runs[task]; });
  return std::ranges::count(runs, 1) == count;
}

TEST(pool_runs_each_task_once_with_any_thread_count) {
  for (const int threads : {1, 3, 5, 2}) {
    set_thread_count(threads);
    for (int64_t call = 0; call < 500; ++call) CHECK(each_task_runs_once(call % 11));
  }
}

TEST(pool_serves_concurrent_and_nested_calls) {
  set_thread_count(2);
  std::atomic<int> mistakes{0};
  const auto call_often = [&] {
    for (int call = 0; call < 300; ++call) {
      parallel_tasks(3, [&](int64_t) { mistakes += each_task_runs_once(4) ? 0 : 1; });
    }
  };
  std::thread other(call_often);
  call_often();
  other.join();
  CHECK_EQUAL(mistakes.load(), 0);
}

TEST(pool_rethrows_and_goes_on) {
  set_thread_count(2);
  const auto fail_last = [](int64_t task) {
    if (task == 7) fail(Code::value, "task seven");
  };
  CHECK_FAILS(Code::value, "seven", parallel_tasks(8, fail_last));
  CHECK(each_task_runs_once(8));
}

TEST(pool_phases_see_all_of_the_phase_before) {
  constexpr int64_t kPhases = 200;
  constexpr int64_t kTasks = 7;
  // Five is more threads than the pool has, as when it is busy.
  for (const int threads : {1, 2, 3, 5}) {
    set_thread_count(std::min(threads, 3));
    std::vector<std::vector<int>> runs(kPhases, std::vector<int>(kTasks));
    std::atomic<int> early{0};
    parallel_phases(kPhases, kTasks, threads, [&](PhaseTask task) {
      if (task.phase > 0 && std::ranges::count(runs[task.phase - 1], 1) != kTasks) ++early;
      ++runs[task.phase][task.index];
    });
    CHECK_EQUAL(early.load(), 0);
    CHECK_EQUAL(std::ranges::count(runs.back(), 1), kTasks);
  }
}

TEST(pool_ranges_cover_everything_and_respect_the_grain) {
  set_thread_count(4);
  std::vector<int> visits(103);
  std::atomic<int> ranges{0};
  parallel_ranges(103, 30, [&](int64_t begin, int64_t end) {
    ++ranges;
    for (int64_t item = begin; item < end; ++item) ++visits[item];
  });
  CHECK_EQUAL(ranges.load(), 3);
  CHECK_EQUAL(std::ranges::count(visits, 1), 103);
  CHECK_FAILS(Code::value, "from 1 to 1024", set_thread_count(0));
  set_thread_count(2);
}

}  // namespace
}  // namespace hr
