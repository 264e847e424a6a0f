#pragma once

#include <cstdint>
#include <map>

namespace hr {

// Hands out offsets in an arena that does not exist yet, reusing those that have been given back.
class ArenaLayout {
 public:
  int64_t take(int64_t bytes);
  void give_back(int64_t offset, int64_t bytes);

  // How large the arena must be.
  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> gaps_;  // Offset to length. No two touch.
  int64_t size_ = 0;
};

}  // namespace hr
