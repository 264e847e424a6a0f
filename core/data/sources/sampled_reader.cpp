#include "data/sources/sampled_reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/random.hpp"

namespace hr {
namespace {

void check_lanes(const Sampling& sampling, std::span<const ColumnSpec> columns, int64_t rows) {
  if (sampling.shuffle || sampling.by_length()) {
    fail(Code::value, "chunk_length keeps the rows in order, so it cannot go with shuffle, ",
         "max_tokens or bucket_batches");
  }
  for (const ColumnSpec& column : columns) {
    if (column.sequences) {
      fail(Code::value, "chunk_length reads the rows as one long sequence, but the stream ",
           quote(column.name), " has a sequence in each row");
    }
    check_new_column({column.name, column.dtype, column.item, true}, {});
  }
  if (rows / sampling.world_size < sampling.batch_size) {
    fail(Code::value, "chunk_length needs a row for each of the ", sampling.batch_size,
         " lanes of each rank, but the source has ", rows, " rows");
  }
}

}  // namespace

SampledReader::SampledReader(const FeederOptions& options, std::span<const ColumnSpec> columns,
                             Blocks blocks)
    : sampling_(options.sampling), blocks_(std::move(blocks)) {
  check_converted_columns(options.conversions, columns);
  if (sampling_.chunk_length > 0) check_lanes(sampling_, columns, blocks_.rows());
  if (sampling_.by_length() && std::ranges::none_of(columns, &ColumnSpec::sequences)) {
    fail(Code::value, "max_tokens and bucket_batches need a stream of sequences, but none of ",
         list_names(columns), " is one");
  }
  checked_multiply(sampling_.bucket_batches, sampling_.batch_size);
  checked_add(blocks_.rows(), sampling_.world_size);
}

uint64_t SampledReader::fingerprint() const {
  uint64_t print = derive_key(0, blocks_.rows());
  if (sampling_.shuffle && blocks_.count() > blocks_.per_window) {
    print = derive_key(print, blocks_.per_window);
    for (const int64_t start : blocks_.starts) print = derive_key(print, start);
  }
  if (sampling_.by_length()) {
    for (int64_t row = 0; row < blocks_.rows(); ++row) {
      print = derive_key(print, longest_length(row));
    }
  }
  return print;
}

int64_t SampledReader::begin(Epoch epoch, int64_t first) {
  current_ = sampler_of(epoch);
  next_batch_ = first;
  return first;
}

std::optional<StagingBuffer> SampledReader::read(Gatherer& gatherer) {
  if (next_batch_ >= current_->batch_count()) return std::nullopt;
  current_->select(next_batch_++, selection_);
  const Columns& columns =
      columns_with(selection_.rows, current_->order().blocks_from(selection_.position));
  return gatherer.gather(columns, selection_.rows, selection_.leading);
}

std::shared_ptr<const Sampler> SampledReader::sampler_of(Epoch epoch) const {
  if (!sampling_.shuffle) epoch = {};
  const std::lock_guard lock(mutex_);
  if (latest_ == nullptr || latest_epoch_ != epoch) {
    const uint64_t key = derive_key(derive_key(epoch.seed, "shuffle"), epoch.number);
    latest_ =
        Sampler::make(sampling_, blocks_, [this](int64_t row) { return longest_length(row); }, key);
    latest_epoch_ = epoch;
  }
  return latest_;
}

}  // namespace hr
