#include "runtime/compiler/arena_layout.hpp"

#include <iterator>

#include "base/sizes.hpp"
#include "graph/launch.hpp"

namespace hr {

int64_t ArenaLayout::take(int64_t bytes) {
  bytes = round_up(bytes, kBufferAlignment);
  if (bytes == 0) return 0;
  // The smallest gap that fits, or else the end of the arena with any gap that reaches it.
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    const bool found = best != gaps_.end();
    const bool better = gap->second >= bytes && (!found || gap->second < best->second);
    if (better || (!found && gap->first + gap->second == size_)) best = gap;
  }
  const int64_t offset = best != gaps_.end() ? best->first : size_;
  const int64_t end = checked_add(offset, bytes);
  if (best != gaps_.end()) {
    if (best->second > bytes) gaps_[end] = best->second - bytes;
    gaps_.erase(best);
  }
  size_ = std::max(size_, end);
  return offset;
}

void ArenaLayout::give_back(int64_t offset, int64_t bytes) {
  bytes = round_up(bytes, kBufferAlignment);
  if (bytes == 0) return;
  if (const auto after = gaps_.extract(offset + bytes)) bytes += after.mapped();
  const auto gap = gaps_.emplace(offset, bytes).first;
  if (gap == gaps_.begin()) return;
  if (const auto before = std::prev(gap); before->first + before->second == offset) {
    before->second += bytes;
    gaps_.erase(gap);
  }
}

}  // namespace hr
