#include "base/worker_pool.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "base/os.hpp"
#include "base/thread_pool.hpp"

namespace hr {
namespace {

// More threads than this add nothing to work that memory bandwidth bounds.
constexpr int kMostThreads = 16;

int worker_count() { return std::min(thread_count(), kMostThreads); }

// One call of `run`. A thread that comes to it after the call has returned finds no task left.
class Tasks {
 public:
  Tasks(int64_t count, FunctionRef<void(int64_t)> task) : task_(task), end_(count) {}

  void work() {
    std::unique_lock lock(mutex_);
    while (next_ < end_) {
      const int64_t index = next_++;
      ++running_;
      lock.unlock();
      std::exception_ptr failure;
      try {
        task_(index);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      --running_;
      if (failure && index < end_) {
        end_ = index;
        failure_ = std::move(failure);
      }
    }
    if (running_ == 0) idle_.notify_one();
  }

  void finish() {
    work();
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return running_ == 0; });
    if (failure_) std::rethrow_exception(std::move(failure_));
  }

 private:
  FunctionRef<void(int64_t)> task_;
  std::mutex mutex_;
  std::condition_variable idle_;
  int64_t next_ = 0;
  int64_t end_;
  int running_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

struct WorkerPool::Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> waiting;
  std::vector<std::thread> threads;
  int64_t busy = 0;
  bool stopping = false;

  void serve() {
    os::name_this_thread("headrace-worker");
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return stopping || !waiting.empty(); });
      if (stopping) return;
      std::function<void()> work = std::move(waiting.front());
      waiting.pop_front();
      ++busy;
      lock.unlock();
      work();
      work = nullptr;
      lock.lock();
      --busy;
    }
  }
};

WorkerPool::WorkerPool()
    : queue_(std::make_unique<Queue>()), fork_generation_(os::fork_generation()) {}

WorkerPool::~WorkerPool() {
  if (fork_generation_ != os::fork_generation()) {
    std::ignore = queue_.release();  // Its threads are the parent's.
    return;
  }
  {
    const std::lock_guard lock(queue_->mutex);
    queue_->stopping = true;
  }
  queue_->changed.notify_all();
  for (std::thread& thread : queue_->threads) thread.join();
}

void WorkerPool::run(int64_t count, FunctionRef<void(int64_t)> task) {
  const int64_t helpers = std::min<int64_t>(count, worker_count()) - 1;
  if (helpers <= 0) {
    for (int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  const auto tasks = std::make_shared<Tasks>(count, task);
  for (int64_t helper = 0; helper < helpers; ++helper) offer([tasks] { tasks->work(); });
  tasks->finish();
}

void WorkerPool::offer(std::function<void()> work) {
  if (fork_generation_ != os::fork_generation()) return;
  Queue& queue = *queue_;
  try {
    const std::lock_guard lock(queue.mutex);
    const int64_t wanted = queue.busy + std::ssize(queue.waiting) + 1;
    if (std::ssize(queue.threads) < std::min<int64_t>(wanted, worker_count())) {
      queue.threads.emplace_back([&queue] { queue.serve(); });
    }
    queue.waiting.push_back(std::move(work));
  } catch (const std::exception&) {
    return;  // Out of threads or memory. Whoever needs the work done will do it.
  }
  queue.changed.notify_one();
}

int64_t WorkerPool::parts_for(int64_t bytes) {
  constexpr int64_t kPartBytes = int64_t{1} << 20;
  return std::max<int64_t>(1, bytes / kPartBytes);
}

}  // namespace hr
