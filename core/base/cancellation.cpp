#include "base/cancellation.hpp"

#include <algorithm>
#include <utility>

#include "base/os.hpp"

namespace hr {
namespace {

struct Cancellation {
  CancelFlag flag = nullptr;
  int masks = 0;  // The Uncancellables that exist.
};

thread_local Cancellation thread_cancellation;

int32_t ctrl_c_flag = 0;

void set_ctrl_c_flag(int32_t value) { __atomic_store_n(&ctrl_c_flag, value, __ATOMIC_RELAXED); }

}  // namespace

CancelFlag exchange_cancel_flag(CancelFlag flag) {
  return std::exchange(thread_cancellation.flag, flag);
}

bool is_cancellable() {
  return thread_cancellation.flag != nullptr && thread_cancellation.masks == 0;
}

void check_cancelled() {
  if (is_cancellable()) check_cancelled_anyway();
}

// std::atomic_ref takes no const word before C++26.
void check_cancelled_anyway() {
  const auto* flag = thread_cancellation.flag;
  if (flag != nullptr && __atomic_load_n(flag, __ATOMIC_RELAXED) != 0) throw Cancelled();
}

void in_cancellable_pieces(int64_t bytes, FunctionRef<void(int64_t, int64_t)> move) {
  constexpr int64_t kPieceBytes = int64_t{4} << 20;
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    check_cancelled();
    move(done, std::min(bytes - done, kPieceBytes));
  }
}

Uncancellable::Uncancellable() { ++thread_cancellation.masks; }

Uncancellable::~Uncancellable() { --thread_cancellation.masks; }

void cancel_on_ctrl_c() {
  if (thread_cancellation.flag == nullptr) thread_cancellation.flag = &ctrl_c_flag;
  os::observe_ctrl_c([] { set_ctrl_c_flag(1); });
}

void forget_earlier_ctrl_c() {
  if (thread_cancellation.flag == &ctrl_c_flag) set_ctrl_c_flag(0);
}

}  // namespace hr
