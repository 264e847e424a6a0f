#include "data/feeder.hpp"

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/os.hpp"
#include "base/random.hpp"
#include "base/ranges.hpp"
#include "data/batch_queue.hpp"
#include "data/sources/source.hpp"
#include "data/transfer/transferer.hpp"
#include "kernels/cuda_backend.hpp"
#include "tensor/trace.hpp"

namespace hr {
namespace {

// How long closing waits for a callback before it leaves the thread to end by itself.
constexpr auto kCallbackGrace = std::chrono::seconds(1);

void check_options(const FeederOptions& options) {
  const Sampling& sampling = options.sampling;
  require_at_least("batch_size", sampling.batch_size, 1);
  require_between("prefetch", options.prefetch, 1, Transferer::kMostSlots);
  require_at_least("world_size", sampling.world_size, 1);
  require_between("rank", sampling.rank, 0, sampling.world_size - 1);
  require_at_least("max_tokens", sampling.max_tokens, 0);
  require_at_least("bucket_batches", sampling.bucket_batches, 0);
  require_at_least("chunk_length", sampling.chunk_length, 0);
}

// The rank is left out, so that the state of one rank restores them all.
uint64_t fingerprint_of(const Sampling& sampling, const Reader& reader) {
  uint64_t print = reader.fingerprint();
  for (const int64_t option :
       std::initializer_list<int64_t>{sampling.batch_size, sampling.shuffles(), sampling.drop_last,
                                      sampling.world_size, sampling.pad_shards, sampling.max_tokens,
                                      sampling.bucket_batches, sampling.chunk_length}) {
    print = derive_key(print, option);
  }
  return print;
}

std::vector<std::string> tensor_names_of(const Source& source) {
  std::vector<std::string> names;
  for (const ColumnSpec& spec : source.specs()) {
    names.push_back(spec.name);
    if (spec.sequences) names.push_back(spec.lengths_name());
  }
  return names;
}

// What the thread works with, and closing lets go of.
struct Pipeline {
  std::unique_ptr<Reader> reader;
  Gatherer gatherer;
  Transferer transferer;

  Pipeline(const Source& source, const FeederOptions& options)
      : reader(source.open(options)),
        gatherer(*options.device, options.conversions),
        transferer(*options.device, options.prefetch) {}

  std::optional<StagingBuffer> gather() {
    const Span span("feeder", "gather");
    return reader->read(gatherer);
  }

  void produce(const BatchQueue::Pass& pass, BatchQueue& queue) {
    int64_t index = reader->begin(pass.start.epoch, pass.start.batches);
    for (; queue.wait_for_room(pass.ticket); ++index) {
      transferer.make_room();
      const Clock::time_point start = Clock::now();
      std::optional<StagingBuffer> buffer = gather();
      if (!buffer) return;
      if (index < pass.start.batches) continue;
      const double gather_seconds = seconds_since(start);
      Batch batch{transferer.send(*buffer), buffer->rows};
      buffer.reset();  // So that the consumer's release frees the memory there and then.
      queue.push(pass.ticket, std::move(batch), gather_seconds);
    }
  }

  void serve(BatchQueue& queue) {
    for (int64_t ticket = 0; const auto pass = queue.wait_for_pass(ticket);) {
      ticket = pass->ticket;
      std::exception_ptr failure;
      try {
        produce(*pass, queue);
      } catch (const std::exception&) {
        // Not `...`: an exiting interpreter ends a callback's thread by unwinding it.
        failure = std::current_exception();
      }
      queue.finish(ticket, std::move(failure));
    }
  }
};

}  // namespace

struct Feeder::Shared {
  Shared(const Source& source, const FeederOptions& options)
      : pipeline(std::make_shared<Pipeline>(source, options)),
        tensor_names(tensor_names_of(source)),
        calls_back(pipeline->reader->calls_back()),
        fingerprint(fingerprint_of(options.sampling, *pipeline->reader)),
        uneven_shards(options.sampling.world_size > 1 && !options.sampling.pad_shards),
        queue(options.seed, options.prefetch, options.device->is_host() && !calls_back) {}

  bool inherited() const { return fork_generation != os::fork_generation(); }

  // Null once the feeder is closed.
  std::shared_ptr<Pipeline> current_pipeline() {
    const std::lock_guard lock(mutex);
    return pipeline;
  }

  std::shared_ptr<Pipeline> open_pipeline() {
    if (auto open = current_pipeline()) return open;
    fail(Code::state, "the feeder is closed");
  }

  std::mutex mutex;  // Guards `pipeline`.
  std::shared_ptr<Pipeline> pipeline;
  const std::vector<std::string> tensor_names;
  const bool calls_back;
  const uint64_t fingerprint;
  const bool uneven_shards;
  const uint64_t fork_generation = os::fork_generation();
  BatchQueue queue;
  std::atomic<double> copy_seconds{0};  // The last reading, which outlives the pipeline.
  std::thread thread;
  std::thread::id thread_id;
  std::promise<void> thread_finished;
};

Feeder::Feeder(const Source& source, const FeederOptions& options) {
  check_options(options);
  shared_ = std::make_shared<Shared>(source, options);
  try {
    shared_->thread = std::thread([shared = shared_, pipeline = shared_->pipeline]() mutable {
      os::name_this_thread("headrace-feeder");
      name_this_lane("feeder");
      cuda::mark_background_thread();
      pipeline->serve(shared->queue);
      pipeline.reset();
      shared->thread_finished.set_value();
    });
  } catch (const std::system_error& error) {
    fail(Code::memory, "the feeder's thread could not be started: ", error.what());
  }
  shared_->thread_id = shared_->thread.get_id();
}

Feeder::~Feeder() { close(); }

Feeder::Shared& Feeder::shared() const {
  if (shared_->inherited()) {
    fail(Code::state, "the feeder was inherited through fork, which its thread does not survive; ",
         "create one in this process");
  }
  return *shared_;
}

int64_t Feeder::begin_epoch() { return shared().queue.begin_pass(); }

int64_t Feeder::begin_extra_pass() { return shared().queue.begin_extra_pass(); }

Feeder::Outcome Feeder::next(int64_t ticket, Deadline deadline, Batch& out) {
  if (shared().thread_id == std::this_thread::get_id()) {
    fail(Code::state, "a source's callback cannot take batches from its own feeder");
  }
  return shared_->queue.pop(ticket, deadline, out);
}

int64_t Feeder::batch_count() const {
  return shared().open_pipeline()->reader->batch_count(shared_->queue.position().epoch);
}

const std::vector<std::string>& Feeder::tensor_names() const { return shared().tensor_names; }

void Feeder::set_epoch(int64_t epoch) {
  require_at_least("the epoch", epoch, 0);
  shared().queue.set_epoch(epoch);
}

Feeder::State Feeder::state() const {
  const auto [epoch, batches] = shared().queue.position();
  return {epoch.seed, epoch.number, batches, shared_->fingerprint};
}

void Feeder::set_state(const State& state) {
  if (state.fingerprint != shared().fingerprint) {
    fail(Code::value, "the state is from a feeder with other rows, or with another batch_size, ",
         "shuffle, weights, drop_last, world_size, pad_shards, max_tokens, bucket_batches or ",
         "chunk_length");
  }
  const Epoch epoch{state.seed, state.epoch};
  require_at_least("the state's epoch", state.epoch, 0);
  const int64_t count = shared_->open_pipeline()->reader->batch_count(epoch);
  // The state may be from a rank that has one batch more.
  const int64_t most = count < 0 ? INT64_MAX : count + (shared_->uneven_shards ? 1 : 0);
  require_between("the state's count of batches", state.batches, 0, most);
  shared_->queue.restore({epoch, state.batches});
}

Feeder::Stats Feeder::stats() const {
  Stats stats = shared().queue.stats();
  if (const auto pipeline = shared_->current_pipeline()) {
    shared_->copy_seconds = pipeline->transferer.copy_seconds();
  }
  stats.copy_seconds = shared_->copy_seconds;
  return stats;
}

// An inherited feeder is left as it is, and the reference of its missing thread keeps it for good.
void Feeder::close() noexcept {
  const std::shared_ptr<Shared> shared = shared_;  // A deleter may release this feeder.
  if (shared->inherited()) return;
  std::unique_lock lock(shared->mutex);
  const std::shared_ptr<Pipeline> pipeline = std::move(shared->pipeline);
  lock.unlock();
  if (pipeline == nullptr) return;

  shared->queue.close();
  const auto finishes_soon = [&] {
    return shared->thread_finished.get_future().wait_for(kCallbackGrace) ==
           std::future_status::ready;
  };
  if (shared->thread_id != std::this_thread::get_id() && (!shared->calls_back || finishes_soon())) {
    shared->thread.join();
  } else {
    shared->thread.detach();
  }
  try {
    shared->copy_seconds = pipeline->transferer.copy_seconds();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The device has failed, so the last reading stands.
  }
}

}  // namespace hr
