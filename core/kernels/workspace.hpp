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
  // What is taken meanwhile is free again at its end.
  class Scope {
   public:
    explicit Scope(Workspace& workspace) : workspace_(workspace), mark_(workspace.enter()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { workspace_.leave(mark_); }

   private:
    Workspace& workspace_;
    int64_t mark_;
  };

  explicit Workspace(Device& device) : device_(device) {}

  // Between kernels only.
  void reserve(int64_t bytes);

  // Between kernels only. Takes this memory, or none, in place of its own, and returns that.
  std::shared_ptr<Storage> exchange(std::shared_ptr<Storage> stack);

  // The size at which nothing so far would have overflowed.
  int64_t needed() const { return needed_; }

  // How many kernels have started.
  int64_t entries() const { return entries_; }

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
  int64_t entries_ = 0;
  int depth_ = 0;
};

}  // namespace hr
