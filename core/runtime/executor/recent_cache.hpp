#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "tensor/fork_guard.hpp"

namespace hr {

// The most recently used values, for any thread. Lookup is a scan from the latest one.
template <class Key, class Value>
class RecentCache {
 public:
  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  // `make` runs without the lock, so two threads may both make a value; either will do.
  template <class Make>
  std::shared_ptr<const Value> get(const Key& key, Make make) {
    const ForkGuard whole;
    std::unique_lock lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->first != key) continue;
      entries_.splice(entries_.begin(), entries_, entry);
      return entry->second;
    }
    lock.unlock();
    std::shared_ptr<const Value> value = make();
    lock.lock();
    entries_.emplace_front(key, value);
    if (entries_.size() > capacity_) entries_.pop_back();
    return value;
  }

 private:
  size_t capacity_;
  std::mutex mutex_;
  std::list<std::pair<Key, std::shared_ptr<const Value>>> entries_;
};

}  // namespace hr
