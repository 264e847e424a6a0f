#include "tensor/block_cache.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <ranges>
#include <utility>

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

std::atomic<int64_t> bytes_in_use_anywhere{0};

// Those whose blocks can serve a request of `size`, smallest first.
auto serving(auto& classes, int64_t size) {
  return std::ranges::subrange(classes.lower_bound(size),
                               classes.upper_bound(size + std::min(size, INT64_MAX - size)));
}

}  // namespace

BlockCache::Block BlockCache::take(int64_t bytes) {
  const int64_t needed = class_size(bytes);
  std::unique_lock lock(mutex_);
  for (const bool spare_claimed : {true, false}) {
    for (auto& [size, size_class] : serving(classes_, needed)) {
      if (size_class.blocks.empty()) continue;
      void* data = size_class.blocks.back();
      if (spare_claimed && claimed_.contains(data)) continue;
      size_class.blocks.pop_back();
      stats_.bytes_cached -= size;
      return hand_out({data, size});
    }
  }
  const int64_t size = size_after_miss(needed);
  lock.unlock();
  Block block{system_.allocate(size), size};
  if (block.data == nullptr) {
    clear();
    block = {system_.allocate(needed), needed};
  }
  lock.lock();
  if (block.data == nullptr) {
    fail(Code::memory, "out of ", system_.name, ": could not allocate ", bytes, " bytes, with ",
         stats_.bytes_in_use, " in use");
  }
  ++stats_.system_allocations;
  return hand_out(block);
}

BlockCache::Block BlockCache::hand_out(Block block) {
  stats_.bytes_in_use += block.bytes;
  bytes_in_use_anywhere += block.bytes;
  most_in_use_ = std::max(most_in_use_, stats_.bytes_in_use);
  capacity_ = std::max(capacity_, most_in_use_);
  return block;
}

BlockCache::Claim BlockCache::claim(Block block) {
  const std::lock_guard lock(mutex_);
  return {block, claimed_.try_emplace(block.data, ++clock_).first->second};
}

std::optional<BlockCache::Block> BlockCache::take(const Claim& claim) {
  const std::lock_guard lock(mutex_);
  const auto claimed = claimed_.find(claim.block.data);
  if (claimed == claimed_.end() || claimed->second != claim.serial) return std::nullopt;
  if (std::erase(classes_[claim.block.bytes].blocks, claim.block.data) == 0) return std::nullopt;
  stats_.bytes_cached -= claim.block.bytes;
  return hand_out(claim.block);
}

// If an evicted block would have served, the cap was too low. The largest such is brought back, so
// that a few blocks come to cover a whole range of sizes.
int64_t BlockCache::size_after_miss(int64_t size) {
  constexpr int64_t kMostGrowth = 4;
  for (auto& [evicted_size, size_class] : serving(classes_, size) | std::views::reverse) {
    if (!std::exchange(size_class.evicted, false)) continue;
    capacity_ = std::max(capacity_, std::min(capacity_ + evicted_size, kMostGrowth * most_in_use_));
    return evicted_size;
  }
  return size;
}

void BlockCache::give_back(Block block) noexcept {
  std::unique_lock lock(mutex_);
  stats_.bytes_in_use -= block.bytes;
  bytes_in_use_anywhere -= block.bytes;
  try {
    SizeClass& size_class = classes_[block.bytes];
    std::vector<void*>& blocks = size_class.blocks;
    blocks.insert(claimed_.contains(block.data) ? blocks.begin() : blocks.end(), block.data);
    size_class.last_use = ++clock_;
    stats_.bytes_cached += block.bytes;
  } catch (const std::bad_alloc&) {
    claimed_.erase(block.data);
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
    auto& [size, stalest] = *std::ranges::min_element(classes_, {}, [](const auto& entry) {
      return std::pair(entry.second.blocks.empty(), entry.second.last_use);
    });
    void* data = stalest.blocks.back();
    stalest.blocks.pop_back();
    stalest.evicted = true;
    claimed_.erase(data);
    stats_.bytes_cached -= size;
    lock.unlock();
    system_.release(data);
    lock.lock();
  }
  if (bytes == 0) classes_.clear();
}

int64_t BlockCache::total_in_use() { return bytes_in_use_anywhere; }

MemoryStats BlockCache::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace hr
