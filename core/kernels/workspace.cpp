#include "kernels/workspace.hpp"

#include <algorithm>
#include <utility>

#include "base/sizes.hpp"
#include "tensor/device.hpp"

namespace hr {

void Workspace::reserve(int64_t bytes) {
  needed_ = std::max(needed_, bytes);
  if (needed_ <= capacity_) return;
  capacity_ = 0;
  stack_.reset();
  stack_ = device_.allocate(needed_);
  capacity_ = needed_;
}

std::shared_ptr<Storage> Workspace::exchange(std::shared_ptr<Storage> stack) {
  capacity_ = stack ? stack->bytes() : 0;
  return std::exchange(stack_, std::move(stack));
}

int64_t Workspace::enter() {
  if (depth_ == 0) reserve(needed_);
  ++entries_;
  ++depth_;
  return top_;
}

void Workspace::leave(int64_t mark) {
  --depth_;
  top_ = mark;
  while (!overflow_.empty() && overflow_.back().offset >= mark) overflow_.pop_back();
}

std::byte* Workspace::take(int64_t bytes) {
  if (bytes == 0) return nullptr;
  const int64_t end = checked_add(top_, round_up(bytes, kBufferAlignment));
  if (end > capacity_) overflow_.push_back({top_, device_.allocate(bytes)});
  needed_ = std::max(needed_, end);
  const int64_t offset = std::exchange(top_, end);
  return end > capacity_ ? overflow_.back().memory->data() : stack_->data() + offset;
}

}  // namespace hr
