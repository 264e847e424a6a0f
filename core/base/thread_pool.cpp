#include "base/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/deadline.hpp"
#include "base/error.hpp"
#include "base/os.hpp"

namespace hr {
namespace {

// Long enough to bridge the gap between two steps of a Python loop.
constexpr auto kSpinTime = std::chrono::microseconds(300);

template <class Ready>
bool spin_briefly(Ready ready) {
  constexpr auto kPatience = std::chrono::microseconds(20);
  if (ready()) return true;
  const Deadline deadline = Clock::now() + kPatience;
  while (!ready()) {
    if (Clock::now() >= deadline) return false;
    os::relax();
  }
  return true;
}

// Yields now and then, because a feeder's thread may want this core. It does not yield at once: on
// a busy machine that would give up a whole time slice for the sake of a short wait.
template <class Ready>
bool spin_until(Ready ready, Deadline deadline) {
  while (!spin_briefly(ready)) {
    if (Clock::now() >= deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

class ThreadPool {
 public:
  explicit ThreadPool(int threads) : shares_(threads) {
    try {
      for (int index = 1; index < threads; ++index) {
        workers_.emplace_back([this, index] { serve(index); });
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The system allows no more threads. Those that exist take the missing ones' shares.
    }
  }

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  ~ThreadPool() {
    stopping_ = true;
    announce();
    for (std::thread& worker : workers_) worker.join();
  }

  int size() const { return static_cast<int>(shares_.size()); }

  void run(int64_t count, FunctionRef<void(int64_t)> task) {
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    const auto threads = static_cast<int64_t>(shares_.size());
    for (int64_t index = 0; index < threads; ++index) {
      // Rounding up gives the first task to the caller when there are fewer tasks than threads.
      const auto boundary = [&](int64_t i) { return (count * i + threads - 1) / threads; };
      shares_[index].assign(boundary(index), boundary(index + 1));
    }
    announce();
    work(0);
    spin_until([this] { return unfinished_.load(std::memory_order_acquire) == 0; }, kNoDeadline);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  // The tasks [next, end) that nobody has begun. Both are in one word, so that a worker which wakes
  // late can only ever claim a task of the current call.
  class alignas(64) Share {
   public:
    void assign(uint64_t begin, uint64_t end) {
      range_.store(end << 32 | begin, std::memory_order_release);
    }

    // -1 when none is left.
    int64_t claim() {
      uint64_t range = range_.load(std::memory_order_relaxed);
      while (static_cast<uint32_t>(range) < range >> 32) {
        if (range_.compare_exchange_weak(range, range + 1, std::memory_order_acquire)) {
          return static_cast<uint32_t>(range);
        }
      }
      return -1;
    }

   private:
    std::atomic<uint64_t> range_{0};
  };

  void announce() {
    ++calls_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void work(size_t home) {
    int64_t finished = 0;
    for (size_t offset = 0; offset < shares_.size(); ++offset) {
      Share& share = shares_[(home + offset) % shares_.size()];
      for (int64_t index = share.claim(); index >= 0; index = share.claim(), ++finished) {
        try {
          (*task_)(index);
        } catch (...) {
          const std::lock_guard lock(mutex_);
          failure_ = std::current_exception();
        }
      }
    }
    if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  void serve(size_t home) {
    os::name_this_thread("headrace-pool");
    for (uint64_t seen = 0; !stopping_;) {
      const auto called = [&] { return calls_ != seen; };
      if (!spin_until(called, Clock::now() + kSpinTime)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, called);
        --sleepers_;
      }
      seen = calls_;
      work(home);
    }
  }

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  alignas(64) std::atomic<uint64_t> calls_{0};
  const FunctionRef<void(int64_t)>* task_ = nullptr;
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<int64_t> unfinished_{0};
};

std::atomic<int> configured_threads{0};
std::atomic<bool> pool_taken{false};
// Belongs to whoever has set pool_taken. It is never destroyed at exit.
ThreadPool* pool = nullptr;

// Exclusive use of the pool, if nobody else has it.
class PoolClaim {
 public:
  PoolClaim() {
    // A forked child has none of the workers: it abandons their pool and builds its own.
    [[maybe_unused]] static const bool registered = (os::on_fork({.child = forget_pool}), true);
    held_ = !pool_taken.exchange(true, std::memory_order_acquire);
  }
  PoolClaim(const PoolClaim&) = delete;
  PoolClaim& operator=(const PoolClaim&) = delete;
  ~PoolClaim() {
    if (held_) pool_taken.store(false, std::memory_order_release);
  }

  bool held() const { return held_; }

 private:
  static void forget_pool() {
    pool = nullptr;
    pool_taken = false;
  }

  bool held_;
};

int default_thread_count() {
  const std::string text = os::environment("HEADRACE_NUM_THREADS");
  if (text.empty()) return std::min(os::usable_cores(), kMaxThreads);
  int count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > kMaxThreads) {
    fail(Code::value, "HEADRACE_NUM_THREADS is ", quote(text), ", but must be from 1 to ",
         kMaxThreads);
  }
  return count;
}

}  // namespace

int thread_count() {
  if (int unset = 0; configured_threads == unset) {
    configured_threads.compare_exchange_strong(unset, default_thread_count());
  }
  return configured_threads;
}

void set_thread_count(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail(Code::value, "the number of threads must be from 1 to ", kMaxThreads, ", not ", count);
  }
  configured_threads = count;
}

void parallel_tasks(int64_t count, FunctionRef<void(int64_t)> task) {
  const int threads = thread_count();
  if (count > 1 && count <= INT32_MAX && threads > 1) {
    if (const PoolClaim claim; claim.held()) {
      if (pool == nullptr || pool->size() != threads) {
        delete std::exchange(pool, nullptr);
        pool = new ThreadPool(threads);
      }
      pool->run(count, task);
      return;
    }
  }
  for (int64_t index = 0; index < count; ++index) task(index);
}

void parallel_phases(int64_t phases, int64_t count, int64_t threads,
                     FunctionRef<void(PhaseTask)> task) {
  // How many phases of one task have been begun, and finished.
  struct alignas(64) Progress {
    std::atomic<int64_t> begun{0};
    std::atomic<int64_t> finished{0};
  };
  std::vector<Progress> progress(count);
  const auto try_to_run = [&](PhaseTask which) {
    Progress& state = progress[which.index];
    int64_t expected = which.phase;
    if (state.begun.load(std::memory_order_relaxed) != expected ||
        !state.begun.compare_exchange_strong(expected, expected + 1, std::memory_order_relaxed)) {
      return;
    }
    task(which);
    state.finished.store(which.phase + 1, std::memory_order_release);
  };
  threads = std::min(threads, count);
  std::atomic<int64_t> present{0};
  parallel_tasks(threads, [&](int64_t thread) {
    ++present;
    const int64_t first = count * thread / threads;
    const int64_t size = count * (thread + 1) / threads - first;
    for (int64_t phase = 0; phase < phases; ++phase) {
      const auto own = [&](int64_t i) { return first + (phase % 2 == 0 ? i : size - 1 - i); };
      for (int64_t i = 0; i < size; ++i)
        try_to_run({phase, own(i), i + 1 < size ? own(i + 1) : -1});
      // A thread that is only a little behind is left its tasks, since it has their data at hand.
      const auto all_finished = [&] {
        return std::ranges::all_of(progress, [&](const Progress& state) {
          return state.finished.load(std::memory_order_acquire) > phase;
        });
      };
      if (present == threads && spin_briefly(all_finished)) continue;
      // Others' shares are taken from the end that their owners reach last.
      for (int64_t i = 0; i < count - size; ++i) {
        try_to_run({phase, (first + (phase % 2 == 0 ? count - 1 - i : size + i)) % count, -1});
      }
      spin_until(all_finished, kNoDeadline);
    }
  });
}

void parallel_ranges(int64_t size, int64_t grain, FunctionRef<void(int64_t, int64_t)> range) {
  if (size <= 0) return;
  const int64_t parts = std::clamp<int64_t>(size / std::max<int64_t>(grain, 1), 1, thread_count());
  const auto boundary = [&](int64_t part) {
    return size / parts * part + std::min(part, size % parts);
  };
  parallel_tasks(parts, [&](int64_t part) { range(boundary(part), boundary(part + 1)); });
}

}  // namespace hr
