#include "kernels/cpu/convolution/workspace.hpp"

#include "base/sizes.hpp"
#include "kernels/cpu/scratch.hpp"
#include "tensor/device.hpp"

namespace hr::cpu {
namespace {

thread_local Workspace* current = nullptr;

}  // namespace

Workspace::Workspace() : unused_(thread_scratch(), kGemmScratch) { current = this; }

Workspace::~Workspace() { current = nullptr; }

float* Workspace::reserve(Buffer purpose, int64_t floats) {
  std::span<float>& buffer = buffers_[static_cast<size_t>(purpose)];
  if (floats <= std::ssize(buffer)) return buffer.data();
  // With some to spare, as the pieces that a task works on differ a little in size.
  floats = round_up(checked_add(floats, floats / 4), kLineFloats);
  if (floats <= std::ssize(unused_)) {
    buffer = unused_.first(floats);
    unused_ = unused_.subspan(floats);
  } else {
    overflow_.push_back(host_device().allocate(checked_multiply(floats, sizeof(float))));
    buffer = {reinterpret_cast<float*>(overflow_.back()->data()), static_cast<size_t>(floats)};
  }
  return buffer.data();
}

float* task_buffer(Buffer purpose, int64_t floats) { return current->reserve(purpose, floats); }

}  // namespace hr::cpu
