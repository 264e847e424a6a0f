// The block cache under sizes that vary. Its blocks here are only numbers.
#include "tensor/block_cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <vector>

#include "check.hpp"

using namespace hr;

namespace {

constexpr int64_t kMiB = int64_t{1} << 20;

BlockCache cache_of_nothing() {
  static char block;
  return {{"test memory", [](int64_t /*bytes*/) { return &block; }, [](void* /*data*/) {}}, 0};
}

// Takes a result, an input and an arena, as a call does. Returns the bytes that were in use.
int64_t call(BlockCache& cache, int64_t batch) {
  const BlockCache::Block blocks[] = {cache.take(batch * kMiB), cache.take(3 * batch * kMiB),
                                      cache.take(10 * batch * kMiB)};
  const int64_t in_use = cache.stats().bytes_in_use;
  for (const BlockCache::Block& block : blocks) cache.give_back(block);
  return in_use;
}

}  // namespace

TEST(block_cache_reuses_blocks_and_keeps_no_more_than_its_peak) {
  BlockCache cache(
      {"test memory", [](int64_t bytes) { return bytes < 100000 ? std::malloc(bytes) : nullptr; },
       [](void* block) { std::free(block); }},
      0);
  for (int turn = 0; turn < 10; ++turn) cache.give_back(cache.take(1000));
  CHECK_EQUAL(cache.stats().system_allocations, 1);
  for (int64_t bytes = 1024; bytes <= 8192; bytes += 1024) cache.give_back(cache.take(bytes));
  CHECK_EQUAL(cache.stats().bytes_cached, 8192);
  CHECK_FAILS(Code::memory, "out of test memory", cache.take(200000));
  CHECK_EQUAL(cache.stats().bytes_in_use, 0);
}

TEST(batches_down_to_half_the_largest_allocate_nothing) {
  BlockCache cache = cache_of_nothing();
  for (int64_t batch = 64; batch >= 32; --batch) call(cache, batch);
  CHECK_EQUAL(cache.stats().system_allocations, 3);
}

TEST(a_loop_over_any_batch_sizes_stops_allocating) {
  for (int seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<int64_t> batches(30);
    for (int64_t& batch : batches) batch = 1 + static_cast<int64_t>(random() % 256);
    if (seed % 4 == 0) std::ranges::sort(batches);
    if (seed % 4 == 1) std::ranges::sort(batches, std::greater());
    BlockCache cache = cache_of_nothing();
    int64_t peak = 0;
    const auto epoch = [&] {
      const int64_t before = cache.stats().system_allocations;
      for (const int64_t batch : batches) {
        peak = std::max(peak, call(cache, batch));
        CHECK(cache.stats().bytes_cached <= 4 * peak);
      }
      return cache.stats().system_allocations - before;
    };
    for (int warm_up = 0; warm_up < 4; ++warm_up) epoch();
    CHECK_EQUAL(epoch(), 0);
  }
}

TEST(a_small_request_leaves_a_large_block_alone) {
  BlockCache cache = cache_of_nothing();
  cache.give_back(cache.take(64 * kMiB));
  CHECK_EQUAL(cache.take(30 * kMiB).bytes, 30 * kMiB);
  CHECK_EQUAL(cache.take(32 * kMiB).bytes, 64 * kMiB);
}

TEST(an_emptied_cache_starts_afresh) {
  BlockCache cache = cache_of_nothing();
  cache.give_back(cache.take(64 * kMiB));
  cache.clear();
  CHECK_EQUAL(cache.take(40 * kMiB).bytes, 40 * kMiB);
}
