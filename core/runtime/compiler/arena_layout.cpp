#include "runtime/compiler/arena_layout.hpp"

#include <algorithm>
#include <iterator>

#include "base/sizes.hpp"
#include "kernels/workspace.hpp"

namespace hr {

int64_t ArenaLayout::take(int64_t bytes) {
  bytes = round_up(bytes, kBufferAlignment);
  if (bytes == 0) return 0;
  // The smallest gap that fits, or else the end of the arena with any gap that reaches it.
  const auto fit = by_length_.lower_bound({bytes, 0});
  const int64_t offset = fit != by_length_.end() ? fit->second : start_of_gap_before(size_);
  const int64_t end = checked_add(offset, bytes);
  if (const int64_t spare = remove_gap(offset) - bytes; spare > 0) add_gap(end, spare);
  size_ = std::max(size_, end);
  return offset;
}

void ArenaLayout::give_back(int64_t offset, int64_t bytes) {
  bytes = round_up(bytes, kBufferAlignment);
  if (bytes == 0) return;
  const int64_t start = start_of_gap_before(offset);
  add_gap(start, remove_gap(start) + bytes + remove_gap(offset + bytes));
}

int64_t ArenaLayout::start_of_gap_before(int64_t end) const {
  const auto after = gaps_.lower_bound(end);
  if (after == gaps_.begin()) return end;
  const auto [offset, length] = *std::prev(after);
  return offset + length == end ? offset : end;
}

void ArenaLayout::add_gap(int64_t offset, int64_t bytes) {
  gaps_.emplace(offset, bytes);
  by_length_.emplace(bytes, offset);
}

int64_t ArenaLayout::remove_gap(int64_t offset) {
  const auto gap = gaps_.extract(offset);
  if (gap.empty()) return 0;
  by_length_.erase({gap.mapped(), offset});
  return gap.mapped();
}

}  // namespace hr
