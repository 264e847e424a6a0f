#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "data/sampling/sampler.hpp"
#include "data/sources/source.hpp"

namespace hr {

// Reads a source whose rows are numbered: it decides which rows each batch has, and leaves it to a
// subclass to provide them.
class SampledReader : public Reader {
 public:
  int64_t batch_count(Epoch epoch) const final { return sampler_of(epoch)->batch_count(); }
  uint64_t fingerprint() const final;
  bool calls_back() const final { return false; }
  int64_t begin(Epoch epoch, int64_t first) final;
  std::optional<StagingBuffer> read(Gatherer& gatherer) final;

 protected:
  SampledReader(const FeederOptions& options, std::span<const ColumnSpec> columns, Blocks blocks);

  // The steps of a row's longest sequence. It is called from any thread.
  virtual int64_t longest_length(int64_t row) const = 0;

  // Columns in which `rows` can be read until the next call. `upcoming` are the blocks that the
  // epoch still needs, the soonest first.
  virtual const Columns& columns_with(std::span<const int64_t> rows,
                                      std::span<const int64_t> upcoming) = 0;

 private:
  std::shared_ptr<const Sampler> sampler_of(Epoch epoch) const;

  Sampling sampling_;
  Blocks blocks_;

  // The latest sampler is kept, since one that depends on lengths is costly to make.
  mutable std::mutex mutex_;
  mutable Epoch latest_epoch_;
  mutable std::shared_ptr<const Sampler> latest_;

  std::shared_ptr<const Sampler> current_;
  int64_t next_batch_ = 0;
  Selection selection_;
};

}  // namespace hr
