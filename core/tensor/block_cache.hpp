#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace hr {

struct MemoryStats {
  int64_t bytes_in_use = 0;
  int64_t bytes_cached = 0;
  int64_t system_allocations = 0;
};

// Keeps released blocks by size class, so that a steady loop asks the system for nothing.
// What it keeps is capped at `spare_bytes` or the most that was ever in use, whichever is larger.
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

  BlockCache(System system, int64_t spare_bytes)
      : system_(std::move(system)), capacity_(spare_bytes) {}
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() { clear(); }

  // Empties the cache and tries again before it reports that memory has run out.
  Block take(int64_t bytes);
  void give_back(Block block) noexcept;
  void clear() noexcept { shrink_to(0); }
  MemoryStats stats() const;

  // To be held across fork, so that the child finds the cache whole.
  std::mutex& mutex() { return mutex_; }

 private:
  struct SizeClass {
    std::vector<void*> blocks;
    uint64_t last_use = 0;
  };

  // Frees the classes that have gone unused for longest.
  void shrink_to(int64_t bytes) noexcept;

  System system_;
  mutable std::mutex mutex_;
  std::map<int64_t, SizeClass> classes_;
  MemoryStats stats_;
  int64_t capacity_;
  uint64_t clock_ = 0;
};

}  // namespace hr
