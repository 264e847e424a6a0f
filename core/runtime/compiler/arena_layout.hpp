#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace hr {

// Hands out offsets in an arena that does not exist yet, reusing those that have been given back.
class ArenaLayout {
 public:
  int64_t take(int64_t bytes);
  void give_back(int64_t offset, int64_t bytes);

  // How large the arena must be.
  int64_t size() const { return size_; }

 private:
  int64_t start_of_gap_before(int64_t end) const;  // `end` itself if no gap ends there.
  void add_gap(int64_t offset, int64_t bytes);
  int64_t remove_gap(int64_t offset);  // Returns its length: 0 if no gap starts there.

  std::map<int64_t, int64_t> gaps_;                  // Offset to length. No two touch.
  std::set<std::pair<int64_t, int64_t>> by_length_;  // The same, as (length, offset).
  int64_t size_ = 0;
};

}  // namespace hr
