#include "tensor/block_cache.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/sizes.hpp"

namespace hr {
namespace {

// Eight classes between two powers of two waste an eighth at most.
int64_t class_size(int64_t bytes) {
  constexpr int64_t kSmallest = 256;
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return round_up(std::max(bytes, kSmallest), std::max(step, kSmallest));
}

}  // namespace

BlockCache::Block BlockCache::take(int64_t bytes) {
  const int64_t size = class_size(bytes);
  const auto hand_out = [&](void* data) {
    stats_.bytes_in_use += size;
    capacity_ = std::max(capacity_, stats_.bytes_in_use);
    return Block{data, size};
  };
  {
    const std::lock_guard lock(mutex_);
    const auto found = classes_.find(size);
    if (found != classes_.end() && !found->second.blocks.empty()) {
      void* data = found->second.blocks.back();
      found->second.blocks.pop_back();
      stats_.bytes_cached -= size;
      return hand_out(data);
    }
  }
  void* data = system_.allocate(size);
  if (data == nullptr) {
    clear();
    data = system_.allocate(size);
  }
  const std::lock_guard lock(mutex_);
  if (data == nullptr) {
    fail(Code::memory, "out of ", system_.name, ": could not allocate ", bytes, " bytes, with ",
         stats_.bytes_in_use, " in use");
  }
  ++stats_.system_allocations;
  return hand_out(data);
}

void BlockCache::give_back(Block block) noexcept {
  std::unique_lock lock(mutex_);
  stats_.bytes_in_use -= block.bytes;
  try {
    SizeClass& size_class = classes_[block.bytes];
    size_class.blocks.push_back(block.data);
    size_class.last_use = ++clock_;
    stats_.bytes_cached += block.bytes;
  } catch (const std::bad_alloc&) {
    system_.release(block.data);
  }
  if (const int64_t capacity = capacity_; stats_.bytes_cached > capacity) {
    lock.unlock();
    shrink_to(capacity);
  }
}

void BlockCache::shrink_to(int64_t bytes) noexcept {
  std::unique_lock lock(mutex_);
  while (stats_.bytes_cached > bytes) {
    const auto stalest = classes_.extract(std::ranges::min_element(
        classes_, {}, [](const auto& entry) { return entry.second.last_use; }));
    stats_.bytes_cached -= stalest.key() * std::ssize(stalest.mapped().blocks);
    lock.unlock();
    for (void* data : stalest.mapped().blocks) system_.release(data);
    lock.lock();
  }
}

MemoryStats BlockCache::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace hr
