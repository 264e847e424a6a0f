#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace hr {

struct MemoryStats {
  int64_t bytes_in_use = 0;
  int64_t bytes_cached = 0;
  int64_t system_allocations = 0;
};

// Keeps released blocks by size class, so that a steady loop asks the system for nothing, even if
// its sizes vary: a request takes the smallest block that it fills at least half. What it keeps is
// capped at `spare_bytes` or the most that was ever in use, whichever is larger. A loop that comes
// back for what was evicted raises the cap, to four times that most at the utmost.
class BlockCache {
 public:
  struct System {
    std::string name;                        // For messages: "host memory".
    std::function<void*(int64_t)> allocate;  // Null when memory has run out.
    std::function<void(void*)> release;      // Must not throw.
  };

  struct Block {
    void* data;
    int64_t bytes;
  };

  // A wish for one block again and again, as a CUDA graph has, without keeping it from others.
  struct Claim {
    Block block;
    uint64_t serial;  // Tells the block from a later one at the same address.
  };

  BlockCache(System system, int64_t spare_bytes)
      : system_(std::move(system)), capacity_(spare_bytes) {}
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() { clear(); }

  // Empties the cache and tries again before it reports that memory has run out.
  Block take(int64_t bytes);
  void give_back(Block block) noexcept;

  // On a block that is in use. From now on, `take` prefers any other that serves.
  Claim claim(Block block);

  // None while the block is in use, or once it has been freed.
  std::optional<Block> take(const Claim& claim);

  void clear() noexcept { shrink_to(0); }
  MemoryStats stats() const;

  // Of all caches together.
  static int64_t total_in_use();

  // To be held across fork, so that the child finds the cache whole.
  std::mutex& mutex() { return mutex_; }

 private:
  struct SizeClass {
    std::vector<void*> blocks;
    uint64_t last_use = 0;
    bool evicted = false;  // For want of room, and not allocated again since.
  };

  Block hand_out(Block block);

  // The size to ask the system for when no cached block serves.
  int64_t size_after_miss(int64_t size);

  // Frees the blocks that have gone unused for longest. At 0 it also forgets what it has evicted.
  void shrink_to(int64_t bytes) noexcept;

  System system_;
  mutable std::mutex mutex_;
  std::map<int64_t, SizeClass> classes_;
  std::map<void*, uint64_t> claimed_;  // With their serial numbers.
  MemoryStats stats_;
  int64_t capacity_;
  uint64_t clock_ = 0;
  int64_t most_in_use_ = 0;
};

}  // namespace hr
