// Takes the place of the block cache, whose spare bytes and reuse would hide a tensor's overrun
// from AddressSanitizer.

#include <algorithm>
#include <new>

#include "base/error.hpp"

#pragma clang diagnostic ignored "-Wunused-private-field"  // It needs none of the cache's fields.
#include "tensor/block_cache.hpp"

namespace hr {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr int64_t kLargestBlock = 1 << 28;  // A model's data can ask for any size.

}  // namespace

// NOLINTBEGIN(readability-convert-member-functions-to-static)
BlockCache::Block BlockCache::take(int64_t bytes) {
  if (bytes > kLargestBlock) fail(Code::memory, "it is too large to fuzz");
  return {operator new(std::max<int64_t>(bytes, 1), kAlignment), bytes};
}

void BlockCache::give_back(Block block) noexcept { operator delete(block.data, kAlignment); }

void BlockCache::shrink_to(int64_t /*bytes*/) noexcept {}

MemoryStats BlockCache::stats() const { return {}; }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace hr
