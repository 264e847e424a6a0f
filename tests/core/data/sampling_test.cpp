#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "check.hpp"
#include "data/sampling/permutation.hpp"

namespace hr {
namespace {

std::vector<int64_t> first_images(int64_t size, uint64_t key, int64_t count) {
  std::vector<int64_t> images(count);
  std::iota(images.begin(), images.end(), 0);
  Permutation(size, key).apply(images);
  return images;
}

// How many standard deviations the chi-squared statistic lies from that of a fair draw.
template <class Draw>
double unevenness(int64_t outcomes, Draw draw) {
  constexpr int64_t kMeanCount = 40;
  std::map<decltype(draw(0)), int64_t> counts;
  for (int64_t trial = 0; trial < kMeanCount * outcomes; ++trial) {
    ++counts[draw(derive_key(1, trial))];
  }
  auto statistic = static_cast<double>((outcomes - std::ssize(counts)) * kMeanCount);
  for (const auto& [outcome, count] : counts) {
    statistic += std::pow(static_cast<double>(count - kMeanCount), 2) / kMeanCount;
  }
  const auto freedom = static_cast<double>(outcomes - 1);
  return std::abs(statistic - freedom) / std::sqrt(2 * freedom);
}

TEST(permutation_is_one_at_any_size) {
  for (const int64_t size : {1, 2, 17, 255, 256, 257, 1025, 70'001}) {
    std::vector<int64_t> images = first_images(size, size, size);
    std::ranges::sort(images);
    CHECK(images.back() == size - 1 && std::ranges::adjacent_find(images) == images.end());
  }
  const std::vector<int64_t> far = first_images(INT64_MAX / 2, 0, 100);
  CHECK(std::ranges::min(far) >= 0 && std::ranges::max(far) > INT64_MAX / 4);
}

TEST(permutation_draws_orders_and_neighbours_evenly) {
  CHECK(unevenness(120, [](uint64_t key) { return first_images(5, key, 5); }) < 4);
  for (const int64_t size : {256, 1000}) {
    const auto gap = [size](uint64_t key) {
      const std::vector<int64_t> pair = first_images(size, key, 2);
      return (pair[1] - pair[0] + size) % size;
    };
    CHECK(unevenness(size - 1, gap) < 4);
  }
}

}  // namespace
}  // namespace hr
