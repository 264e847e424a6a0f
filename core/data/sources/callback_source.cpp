#include "data/sources/callback_source.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#include "base/callback_gate.hpp"
#include "base/error.hpp"
#include "base/os.hpp"
#include "base/ranges.hpp"

namespace hr {
namespace {

// The user's code has one position in its data, however many feeders are made over it. The feeder
// that began an epoch last has the use of it.
class Callbacks {
 public:
  BeginEpoch begin_epoch;
  NextBatch next;
  FillBatch fill;
  std::vector<ColumnSpec> columns;  // Those that `fill` writes.

  // Returns the ticket for `call`, which is 0 until an epoch has begun.
  int64_t begin(int64_t epoch) {
    const Turn turn(turn_);
    ++latest_ticket_;
    pass_gate([&] { begin_epoch(epoch); });
    return latest_ticket_;
  }

  void call(int64_t ticket, FunctionRef<void()> callback) {
    const Turn turn(turn_);
    if (ticket != latest_ticket_) {
      fail(Code::state, "another feeder has begun an epoch of this source, whose callbacks can ",
           "serve only one at a time");
    }
    pass_gate(callback);
  }

 private:
  // Not a mutex, which a fork during a callback would leave locked for good in the child.
  class Turn {
   public:
    explicit Turn(std::atomic<uint64_t>& holder) : holder_(holder) {
      const uint64_t this_process = os::fork_generation() + 1;
      while (holder_.exchange(this_process) == this_process) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { holder_ = 0; }

   private:
    std::atomic<uint64_t>& holder_;
  };

  static void pass_gate(FunctionRef<void()> callback) {
    if (!call_foreign(callback)) {
      fail(Code::state, "the source's callbacks are no longer called: the program is exiting");
    }
  }

  std::atomic<uint64_t> turn_{0};
  int64_t latest_ticket_ = 0;
};

void check_declared_columns(std::span<const ColumnSpec> columns) {
  if (columns.empty()) fail(Code::value, "the source has no streams");
  for (size_t index = 0; index < columns.size(); ++index) {
    check_new_column(columns[index], columns.first(index));
  }
}

// Room for `rows` rows of the columns, as the user's code writes them.
StagingBuffer empty_slot(const Gatherer& gatherer, std::span<const ColumnSpec> columns,
                         int64_t rows) {
  StagingBuffer slot{.rows = rows};
  for (const ColumnSpec& column : columns) {
    slot.add(column.name, column.dtype, Shape{rows}.followed_by(column.item),
             gatherer.route(column).on_device);
  }
  gatherer.allocate(slot);
  return slot;
}

// The filled slot itself, or a copy if the host has any of it to convert.
StagingBuffer converted_slot(Gatherer& gatherer, std::span<const ColumnSpec> columns,
                             StagingBuffer slot) {
  const auto is_copied = [&](const ColumnSpec& spec) {
    return gatherer.route(spec).on_host.copies();
  };
  if (std::ranges::all_of(columns, is_copied)) return slot;
  ArraySource filled;
  for (const auto& [name, tensor] : slot.tensors()) {
    filled.add(std::make_shared<ArrayColumn>(name, ArrayView::of(tensor)));
  }
  return filled.gather_all(gatherer);
}

class CallbackReader : public Reader {
 public:
  CallbackReader(std::shared_ptr<Callbacks> callbacks, const FeederOptions& options)
      : callbacks_(std::move(callbacks)), options_(options) {
    const Sampling& sampling = options.sampling;
    refuse_if(sampling.shuffle, "shuffle");
    refuse_if(sampling.weights != nullptr, "weights");
    refuse_if(sampling.world_size > 1, "world_size");
    refuse_if(sampling.max_tokens > 0, "max_tokens");
    refuse_if(sampling.bucket_batches > 0, "bucket_batches");
    refuse_if(sampling.chunk_length > 0, "chunk_length");
  }

  int64_t batch_count(Epoch /*epoch*/) const final { return -1; }
  uint64_t fingerprint() const final { return 0; }
  bool calls_back() const final { return true; }

  int64_t begin(Epoch epoch, int64_t /*first*/) final {
    ticket_ = callbacks_->begin(epoch.number);
    return 0;
  }

 protected:
  static void refuse_if(bool given, const char* option) {
    if (given) {
      fail(Code::value, option, " does not apply to a source that makes its own batches; do that ",
           "in the source");
    }
  }

  void call(FunctionRef<void()> callback) { callbacks_->call(ticket_, callback); }

  std::shared_ptr<Callbacks> callbacks_;
  FeederOptions options_;

 private:
  int64_t ticket_ = 0;
};

class IterableReader final : public CallbackReader {
 public:
  IterableReader(std::shared_ptr<Callbacks> callbacks, const FeederOptions& options)
      : CallbackReader(std::move(callbacks), options) {
    refuse_if(options.sampling.drop_last, "drop_last");
  }

  std::optional<StagingBuffer> read(Gatherer& gatherer) override {
    std::shared_ptr<const ArraySource> batch;
    call([&] { batch = callbacks_->next(); });
    if (batch == nullptr) return std::nullopt;
    check_converted_columns(options_.conversions, batch->specs());
    return batch->gather_all(gatherer);
  }
};

class FillReader final : public CallbackReader {
 public:
  FillReader(std::shared_ptr<Callbacks> callbacks, const FeederOptions& options)
      : CallbackReader(std::move(callbacks), options), batch_size_(options.sampling.batch_size) {
    check_converted_columns(options.conversions, callbacks_->columns);
    for (const ColumnSpec& column : callbacks_->columns) {
      byte_size(column.dtype, Shape{batch_size_}.followed_by(column.item));
    }
  }

  std::optional<StagingBuffer> read(Gatherer& gatherer) override {
    StagingBuffer slot = empty_slot(gatherer, callbacks_->columns, batch_size_);
    slot.rows = fill(slot.tensors());
    if (slot.rows < (options_.sampling.drop_last ? batch_size_ : 1)) return std::nullopt;
    for (StagingBuffer::Item& item : slot.items) item.shape[0] = slot.rows;
    return converted_slot(gatherer, callbacks_->columns, std::move(slot));
  }

 private:
  int64_t fill(const TensorMap& slot) {
    int64_t rows = 0;
    call([&] { rows = callbacks_->fill(slot); });
    if (rows < 0 || rows > batch_size_) {
      fail(Code::index, "the source says that it filled ", rows, " rows, but the slot has ",
           batch_size_);
    }
    return rows;
  }

  int64_t batch_size_;
};

template <class OwnReader>
class CallbackSource final : public Source {
 public:
  explicit CallbackSource(std::shared_ptr<Callbacks> callbacks)
      : callbacks_(std::move(callbacks)) {}

  int64_t row_count() const override { return -1; }
  std::span<const ColumnSpec> specs() const override { return callbacks_->columns; }

  std::unique_ptr<Reader> open(const FeederOptions& options) const override {
    return std::make_unique<OwnReader>(callbacks_, options);
  }

 private:
  std::shared_ptr<Callbacks> callbacks_;
};

// Its callback has no position, so any number of feeders can take turns at it.
class CallbackTable final : public Table {
 public:
  CallbackTable(std::vector<ColumnSpec> columns, int64_t row_count, FillRows fill)
      : Table(std::move(columns), {{0, row_count}}), fill_(std::move(fill)) {}

  bool calls_back() const override { return true; }

  Cursor open(const Sampling& /*sampling*/) const override {
    return [this](Gatherer& gatherer, const Selection& selection, auto) {
      StagingBuffer slot = empty_slot(gatherer, specs(), std::ssize(selection.rows));
      turns_.call(0, [&] { fill_(selection.rows, slot.tensors()); });
      slot = converted_slot(gatherer, specs(), std::move(slot));
      for (StagingBuffer::Item& item : slot.items) {
        item.shape = selection.leading.followed_by(item.shape.axes(1, item.shape.rank()));
      }
      return slot;
    };
  }

 private:
  FillRows fill_;
  mutable Callbacks turns_;
};

}  // namespace

std::shared_ptr<Source> make_iterable_source(BeginEpoch begin_epoch, NextBatch next) {
  auto callbacks = std::make_shared<Callbacks>();
  callbacks->begin_epoch = std::move(begin_epoch);
  callbacks->next = std::move(next);
  return std::make_shared<CallbackSource<IterableReader>>(std::move(callbacks));
}

std::shared_ptr<Source> make_fill_source(std::vector<ColumnSpec> columns, BeginEpoch begin_epoch,
                                         FillBatch fill) {
  check_declared_columns(columns);
  auto callbacks = std::make_shared<Callbacks>();
  callbacks->begin_epoch = std::move(begin_epoch);
  callbacks->fill = std::move(fill);
  callbacks->columns = std::move(columns);
  return std::make_shared<CallbackSource<FillReader>>(std::move(callbacks));
}

std::shared_ptr<Source> make_indexed_source(std::vector<ColumnSpec> columns, int64_t row_count,
                                            FillRows fill) {
  check_declared_columns(columns);
  require_at_least("row_count", row_count, 0);
  return std::make_shared<TableSource>(
      std::make_shared<CallbackTable>(std::move(columns), row_count, std::move(fill)));
}

}  // namespace hr
