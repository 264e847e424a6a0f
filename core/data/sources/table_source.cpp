#include "data/sources/table_source.hpp"

#include <algorithm>
#include <mutex>

#include "base/error.hpp"
#include "base/random.hpp"

namespace hr {
namespace {

void check_lanes(const Sampling& sampling, std::span<const ColumnSpec> columns, int64_t rows) {
  if (sampling.shuffles() || sampling.by_length()) {
    fail(Code::value, "chunk_length keeps the rows in order, so it cannot go with shuffle, ",
         "weights, max_tokens or bucket_batches");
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

void check_weights(const RowWeights& weights, const Blocks& blocks) {
  if (weights.row_count() != blocks.rows()) {
    fail(Code::shape, "there are ", weights.row_count(), " weights, but the source has ",
         blocks.rows(), " rows");
  }
  if (blocks.count() > blocks.per_window) {
    fail(Code::value, "weights draw from all the rows at once, but the file is larger than ",
         "window_bytes");
  }
}

// The table's blocks, in terms of the source's own rows, and without those that have none of them.
Blocks blocks_of(const TableSource& source) {
  const Blocks& all = source.table()->blocks();
  if (source.whole()) return all;
  Blocks own{{0}, all.per_window};
  for (int64_t block = 0; block < all.count(); ++block) {
    const int64_t end = source.rows().count_before(all.starts[block + 1]);
    if (end == own.rows()) continue;
    own.starts.push_back(end);
    own.ids.push_back(block);
  }
  return own;
}

// Decides which rows each batch has, and leaves it to the table to provide them.
class TableReader final : public Reader {
 public:
  TableReader(const TableSource& source, const FeederOptions& options)
      : source_(source), sampling_(options.sampling), blocks_(blocks_of(source)) {
    const std::span<const ColumnSpec> columns = source.specs();
    check_converted_columns(options.conversions, columns);
    if (sampling_.chunk_length > 0) check_lanes(sampling_, columns, blocks_.rows());
    if (sampling_.weights != nullptr) check_weights(*sampling_.weights, blocks_);
    if (sampling_.by_length() && std::ranges::none_of(columns, &ColumnSpec::sequences)) {
      fail(Code::value, "max_tokens and bucket_batches need a stream of sequences, but none of ",
           list_names(columns), " is one");
    }
    checked_multiply(sampling_.bucket_batches, sampling_.batch_size);
    checked_add(blocks_.rows(), sampling_.world_size);
    cursor_ = source.table()->open(sampling_);
  }

  int64_t batch_count(Epoch epoch) const override { return sampler_of(epoch)->batch_count(); }
  bool calls_back() const override { return source_.table()->calls_back(); }

  // Saved states hold it, so a new option may change it only where that option is used.
  uint64_t fingerprint() const override {
    uint64_t print = derive_key(0, blocks_.rows());
    if (sampling_.shuffle && blocks_.count() > blocks_.per_window) {
      print = derive_key(print, blocks_.per_window);
      for (const int64_t start : blocks_.starts) print = derive_key(print, start);
    }
    for (int64_t row = 0; sampling_.by_length() && row < blocks_.rows(); ++row) {
      print = derive_key(print, longest_length(row));
    }
    for (int64_t place = 0; !source_.whole() && place < source_.rows().run_count(); ++place) {
      const auto [first, count] = source_.rows().run(place);
      print = derive_key(derive_key(print, first), count);
    }
    if (sampling_.weights != nullptr) print = derive_key(print, sampling_.weights->fingerprint());
    return print;
  }

  int64_t begin(Epoch epoch, int64_t first) override {
    current_ = sampler_of(epoch);
    next_batch_ = first;
    return first;
  }

  std::optional<StagingBuffer> read(Gatherer& gatherer) override {
    if (next_batch_ >= current_->batch_count()) return std::nullopt;
    current_->select(next_batch_++, selection_);
    to_table_rows(selection_.rows);
    return cursor_(gatherer, selection_, current_->order().blocks_from(selection_.position));
  }

 private:
  void to_table_rows(std::span<int64_t> rows) const {
    if (!source_.whole()) source_.rows().to_rows(rows);
  }

  int64_t longest_length(int64_t row) const {
    to_table_rows({&row, 1});
    return source_.table()->longest_length(row);
  }

  std::shared_ptr<const Sampler> sampler_of(Epoch epoch) const {
    if (!sampling_.shuffles()) epoch = {};
    const std::lock_guard lock(mutex_);
    if (latest_ == nullptr || latest_epoch_ != epoch) {
      const uint64_t key = derive_key(derive_key(epoch.seed, "shuffle"), epoch.number);
      const auto length = [this](int64_t row) { return longest_length(row); };
      latest_ = Sampler::make(sampling_, blocks_, length, key);
      latest_epoch_ = epoch;
    }
    return latest_;
  }

  TableSource source_;
  Sampling sampling_;
  Blocks blocks_;
  Table::Cursor cursor_;

  // The latest sampler is kept, since one that depends on lengths is costly to make.
  mutable std::mutex mutex_;
  mutable Epoch latest_epoch_;
  mutable std::shared_ptr<const Sampler> latest_;

  std::shared_ptr<const Sampler> current_;
  int64_t next_batch_ = 0;
  Selection selection_;
};

}  // namespace

std::unique_ptr<Reader> TableSource::open(const FeederOptions& options) const {
  return std::make_unique<TableReader>(*this, options);
}

}  // namespace hr
