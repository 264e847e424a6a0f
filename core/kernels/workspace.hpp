#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tensor/storage.hpp"

namespace hr {

// Of every buffer in an arena or a workspace: a GPU's widest transaction, and a multiple of a cache
// line.
inline constexpr int64_t kBufferAlignment = 256;

// The scratch memory of kernels, as a stack. What does not fit comes from the device's cache, and
// the stack grows before the next kernel. So from its second run on, a sequence of kernels
// allocates nothing, and gets the same addresses each time.
class Workspace {
 public:
  explicit Workspace(Device& device) : device_(device) {}

  // Between kernels only.
  void reserve(int64_t bytes);

  // The size at which nothing so far would have overflowed.
  int64_t needed() const { return needed_; }

  // A kernel's start and end. Kernels may call others.
  int64_t enter();
  void leave(int64_t mark);

  // Lasts until the kernel's end, by when the compute stream must be ordered after its last use.
  std::byte* take(int64_t bytes);

 private:
  struct Overflow {
    int64_t offset;  // Where it would have been in the stack.
    std::shared_ptr<Storage> memory;
  };

  Device& device_;
  std::shared_ptr<Storage> stack_;
  std::vector<Overflow> overflow_;
  int64_t capacity_ = 0;
  int64_t top_ = 0;
  int64_t needed_ = 0;
  int depth_ = 0;
};

}  // namespace hr
