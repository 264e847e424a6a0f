#include "data/sampling/row_weights.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"

namespace hr {
namespace {

// In (0, 1), with enough bits to tell the rows of any source apart.
double open_unit(uint64_t key, int64_t counter) {
  return (static_cast<double>(random_bits(key, counter) >> 12) + 0.5) * 0x1p-52;
}

}  // namespace

RowWeights::RowWeights(std::span<const double> weights, int64_t draws, bool replacement)
    : values_(weights.begin(), weights.end()),
      draws_(draws == 0 ? std::ssize(weights) : draws),
      replacement_(replacement) {
  int64_t positive = 0;
  for (size_t row = 0; row < weights.size(); ++row) {
    if (!std::isfinite(weights[row]) || weights[row] < 0) {
      fail(Code::value, "the weight of row ", row, " is ", weights[row],
           ", but weights must be finite and not negative");
    }
    if (weights[row] > 0) ++positive;
  }
  if (positive == 0) fail(Code::value, "no row has a weight above 0, so none can be drawn");
  if (draws_ < 1 || draws_ > kMostDraws) {
    fail(Code::value, "num_samples must be from 1 to ", kMostDraws, ", not ", draws_);
  }
  if (!replacement) {
    if (draws_ <= positive) return;
    fail(Code::value, "without replacement, ", draws_, " rows cannot be drawn from the ", positive,
         " whose weight is above 0; give a smaller num_samples");
  }
  const double largest = std::ranges::max(values_);  // Dividing by it keeps the total finite.
  double total = 0;
  for (double& value : values_) value = total += value / largest;
}

uint64_t RowWeights::fingerprint() const {
  uint64_t print = derive_key(draws_, replacement_ ? 1 : 0);
  for (const double value : values_) print = derive_key(print, std::bit_cast<uint64_t>(value));
  return print;
}

// The point is above 0 and at most the total, so it never falls to a row without weight.
int64_t RowWeights::draw(uint64_t key, int64_t position) const {
  const double point = open_unit(key, position) * values_.back();
  return std::ranges::lower_bound(values_, point) - values_.begin();
}

// Each row waits for an exponential time whose rate is its weight, and they come as they finish.
// The times are kept as logarithms, which no weight can overflow.
std::vector<int64_t> RowWeights::draw_distinct(uint64_t key) const {
  std::vector<std::pair<double, int64_t>> finishes;
  for (int64_t row = 0; row < row_count(); ++row) {
    if (values_[row] == 0) continue;
    finishes.emplace_back(std::log(-std::log(open_unit(key, row))) - std::log(values_[row]), row);
  }
  std::ranges::sort(finishes);
  std::vector<int64_t> rows(draws_);
  for (int64_t i = 0; i < draws_; ++i) rows[i] = finishes[i].second;
  return rows;
}

}  // namespace hr
