// The memory that a task of a convolution works in.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tensor/storage.hpp"

namespace hr::cpu {

// What a buffer is for: parts of images, those between the layers of a block, where windows lie,
// and the operands and the result of a product.
enum class Buffer : uint8_t { input, output, residual, block, indices, left, right, sums, filters };

// The calling thread's, for as long as it lives. It cuts buffers from the thread's scratch memory,
// which so stays in the same cache from task to task, and then from the host's.
class Workspace {
 public:
  Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  // The same memory as the last time, unless that was less.
  float* reserve(Buffer purpose, int64_t floats);

 private:
  std::span<float> unused_;
  std::array<std::span<float>, static_cast<size_t>(Buffer::filters) + 1> buffers_;
  std::vector<std::shared_ptr<Storage>> overflow_;
};

// From the calling thread's workspace.
float* task_buffer(Buffer purpose, int64_t floats);

}  // namespace hr::cpu
