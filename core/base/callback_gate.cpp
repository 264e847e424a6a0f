#include "base/callback_gate.hpp"

#include <atomic>
#include <thread>

#include "base/deadline.hpp"
#include "base/os.hpp"

namespace hr {
namespace {

constexpr int64_t kClosingTimeoutMs = 2000;

std::atomic<bool> closed{false};
std::atomic<int> running{0};
thread_local int running_here = 0;

struct Passage {
  Passage() {
    // Other threads' callbacks do not exist in a forked child, and must not be waited for there.
    [[maybe_unused]] static const bool registered =
        (os::on_fork({.child = [] { running = running_here; }}), true);
    ++running;
    ++running_here;
  }
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;
  ~Passage() {
    --running_here;
    --running;
  }
};

}  // namespace

bool call_foreign(FunctionRef<void()> callback) {
  const Passage passage;
  if (closed) return false;
  callback();
  return true;
}

void close_callback_gate() {
  closed = true;
  const Deadline deadline = deadline_after(kClosingTimeoutMs);
  while (running > running_here && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

ExternalBuffer::~ExternalBuffer() {
  if (accepted_ && deleter_ != nullptr) call_foreign([this] { deleter_(context_); });
}

}  // namespace hr
