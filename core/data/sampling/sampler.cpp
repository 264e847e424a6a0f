#include "data/sampling/sampler.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/sizes.hpp"

namespace hr {
namespace {

// Rows are dealt to the ranks in turn, and each rank cuts its own into batches.
class CountedSampler final : public Sampler {
 public:
  CountedSampler(const Sampling& sampling, const Blocks& blocks, uint64_t key)
      : Sampler(sampling, blocks, key), own_rows_(share_of(row_count_)) {}

  int64_t batch_count() const override {
    return sampling_.drop_last ? own_rows_ / sampling_.batch_size
                               : divide_up(own_rows_, sampling_.batch_size);
  }

  void select(int64_t batch, Selection& out) const override {
    const int64_t first = batch * sampling_.batch_size;
    const int64_t count = std::min(sampling_.batch_size, own_rows_ - first);
    out.rows.resize(count);
    for (int64_t i = 0; i < count; ++i) out.rows[i] = dealt(first + i, row_count_);
    order_.to_rows(out.rows);
    out.leading = {count};
    out.position = first * sampling_.world_size;
  }

 private:
  int64_t own_rows_;
};

// Batches depend on the lengths, so every rank cuts the whole epoch alike, and it is the batches
// that are dealt.
class LengthSampler final : public Sampler {
 public:
  LengthSampler(const Sampling& sampling, const Blocks& blocks, const RowLength& length,
                uint64_t key)
      : Sampler(sampling, blocks, key), rows_(row_count_) {
    // Dropping before sorting spares the longest sequences from always being the ones to go.
    if (sampling.drop_last && sampling.max_tokens == 0) {
      rows_.resize(row_count_ - row_count_ % sampling.batch_size);
    }
    const int64_t total = std::ssize(rows_);
    std::iota(rows_.begin(), rows_.end(), 0);
    order_.to_rows(rows_);
    if (sampling.bucket_batches == 0) {
      cut(0, total, length);
      return;
    }
    const int64_t run = checked_multiply(sampling.bucket_batches, sampling.batch_size);
    for (int64_t begin = 0; begin < total; begin += std::min(run, total - begin)) {
      add_bucket(begin, begin + std::min(run, total - begin), length,
                 derive_key(derive_key(key, "buckets"), begin));
    }
  }

  int64_t batch_count() const override { return share_of(std::ssize(cuts_)); }

  void select(int64_t batch, Selection& out) const override {
    const Cut& cut = cuts_[dealt(batch, std::ssize(cuts_))];
    out.rows.assign(rows_.begin() + cut.begin, rows_.begin() + cut.end);
    out.leading = {cut.end - cut.begin};
    out.position = cut.position;
  }

 private:
  struct Cut {
    int64_t begin;
    int64_t end;
    int64_t position;
  };

  bool fits(int64_t rows, int64_t longest) const {
    return rows <= sampling_.batch_size &&
           (sampling_.max_tokens == 0 || longest <= sampling_.max_tokens / rows);
  }

  void cut(int64_t begin, int64_t end, const RowLength& length) {
    while (begin < end) {
      int64_t longest = length(rows_[begin]);
      int64_t last = begin + 1;
      for (; last < end; ++last) {
        const int64_t with_next = std::max(longest, length(rows_[last]));
        if (!fits(last - begin + 1, with_next)) break;
        longest = with_next;
      }
      const bool unfilled_last = last == std::ssize(rows_) && fits(last - begin + 1, longest);
      if (!(sampling_.drop_last && unfilled_last)) cuts_.push_back({begin, last, begin});
      begin = last;
    }
  }

  // Its batches are shuffled too, so that lengths do not rise through every bucket.
  void add_bucket(int64_t begin, int64_t end, const RowLength& length, uint64_t key) {
    std::vector<std::array<int64_t, 3>> keyed;  // Length, then position to break ties, then row.
    keyed.reserve(end - begin);
    for (int64_t at = begin; at < end; ++at) keyed.push_back({length(rows_[at]), at, rows_[at]});
    std::ranges::sort(keyed);
    for (int64_t at = begin; at < end; ++at) rows_[at] = keyed[at - begin].back();
    const int64_t first = std::ssize(cuts_);
    cut(begin, end, length);
    const std::vector<Cut> sorted(cuts_.begin() + first, cuts_.end());
    const Permutation mix(std::ssize(sorted), key);
    for (int64_t i = 0; i < std::ssize(sorted); ++i) {
      cuts_[first + i] = sorted[sampling_.shuffles() ? mix(i) : i];
      cuts_[first + i].position = begin;
    }
  }

  std::vector<int64_t> rows_;
  std::vector<Cut> cuts_;
};

// The rows are one long sequence, cut into equal lanes. Each rank has batch_size lanes in a row.
class LaneSampler final : public Sampler {
 public:
  LaneSampler(const Sampling& sampling, const Blocks& blocks)
      : Sampler(sampling, blocks, 0),
        lane_length_(row_count_ / sampling.batch_size / sampling.world_size) {}

  int64_t batch_count() const override {
    return sampling_.drop_last ? lane_length_ / sampling_.chunk_length
                               : divide_up(lane_length_, sampling_.chunk_length);
  }

  void select(int64_t batch, Selection& out) const override {
    const int64_t done = batch * sampling_.chunk_length;
    const int64_t steps = std::min(sampling_.chunk_length, lane_length_ - done);
    out.rows.clear();
    for (int64_t lane = 0; lane < sampling_.batch_size; ++lane) {
      const int64_t first = (sampling_.rank * sampling_.batch_size + lane) * lane_length_ + done;
      for (int64_t step = 0; step < steps; ++step) out.rows.push_back(first + step);
    }
    out.leading = {sampling_.batch_size, steps};
    out.position = row_count_;
  }

 private:
  int64_t lane_length_;
};

}  // namespace

std::shared_ptr<const Sampler> Sampler::make(const Sampling& sampling, const Blocks& blocks,
                                             const RowLength& length, uint64_t key) {
  if (sampling.chunk_length > 0) return std::make_shared<LaneSampler>(sampling, blocks);
  if (sampling.by_length()) return std::make_shared<LengthSampler>(sampling, blocks, length, key);
  return std::make_shared<CountedSampler>(sampling, blocks, key);
}

int64_t Sampler::share_of(int64_t total) const {
  const int64_t left_over = total % sampling_.world_size;
  const bool one_more = left_over > (sampling_.pad_shards ? 0 : sampling_.rank);
  return total / sampling_.world_size + (one_more ? 1 : 0);
}

int64_t Sampler::dealt(int64_t index, int64_t total) const {
  const int64_t place = index * sampling_.world_size + sampling_.rank;
  return place < total ? place : place % total;
}

}  // namespace hr
