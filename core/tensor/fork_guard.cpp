#include "tensor/fork_guard.hpp"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "base/os.hpp"
#include "tensor/device.hpp"
#include "tensor/fork_pause.hpp"

namespace hr {
namespace {

std::atomic<int> guarded_threads{0};
std::atomic<int> forking_threads{0};
thread_local int depth = 0;

void wait_for_zero(const std::atomic<int>& count) {
  while (count > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

// The handler that is registered last prepares first. Guarded work allocates, so it must have ended
// before the host's cache locks itself for the fork. Made at load, neither can be caught half made.
[[maybe_unused]] const bool kRegistered = [] {
  host_device().memory_stats();
  os::on_fork({.prepare =
                   [] {
                     ++forking_threads;
                     wait_for_zero(guarded_threads);
                   },
               .parent = [] { --forking_threads; },
               .child = [] { forking_threads = guarded_threads = 0; }});
  return true;
}();

void hold_up_forks() {
  for (++guarded_threads; forking_threads > 0; ++guarded_threads) {
    --guarded_threads;
    wait_for_zero(forking_threads);
  }
}

}  // namespace

ForkGuard::ForkGuard() {
  if (depth++ == 0) hold_up_forks();
}

ForkGuard::~ForkGuard() {
  if (--depth == 0) --guarded_threads;
}

ForkPause::ForkPause() : depth_(std::exchange(depth, 0)) {
  if (depth_ > 0) --guarded_threads;
}

ForkPause::~ForkPause() {
  if (depth_ > 0) hold_up_forks();
  depth = depth_;
}

}  // namespace hr
