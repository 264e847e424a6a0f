#include "train/group/sparse_mean.hpp"

#include <algorithm>
#include <span>
#include <vector>

namespace hr {
namespace {

// In order, each once.
std::vector<int64_t> rows_of_all_ranks(Group& group, std::span<const int64_t> own) {
  const auto is_no_row = [](int64_t row) { return row < 0; };
  std::vector<int64_t> rows(own.begin(), own.end());
  std::erase_if(rows, is_no_row);
  rows.resize(std::ranges::max(group.gather<uint64_t>({rows.size()})), -1);
  rows = group.gather(rows);
  std::erase_if(rows, is_no_row);
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  return rows;
}

}  // namespace

SparseRows sparse_mean(Group& group, const SparseRows& own, int64_t width, float samples,
                       float total) {
  const std::span own_rows(own.rows.data<const int64_t>(), own.rows.count());
  const std::vector<int64_t> rows = rows_of_all_ranks(group, own_rows);
  const SparseRows mean{Tensor::zeros(DType::float32, {std::ssize(rows), width}),
                        Tensor::empty(DType::int64, {std::ssize(rows)})};
  std::ranges::copy(rows, mean.rows.data<int64_t>());

  const std::span values(mean.values.data<float>(), mean.values.count());
  for (int64_t slot = 0; slot < std::ssize(own_rows); ++slot) {
    if (own_rows[slot] < 0) continue;
    const int64_t place = std::ranges::lower_bound(rows, own_rows[slot]) - rows.begin();
    const float* const from = own.values.data<float>() + slot * width;
    std::transform(from, from + width, &values[place * width],
                   [samples](float value) { return value * samples; });
  }
  group.all_reduce(values);
  for (float& value : values) value /= total;
  return mean;
}

}  // namespace hr
