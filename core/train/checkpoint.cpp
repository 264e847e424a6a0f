// A trainer's state, in a model file. docs/reference/formats.md lists what goes under which name.
#include <array>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/utf8.hpp"
#include "formats/model_file.hpp"
#include "runtime/model_files.hpp"
#include "tensor/fork_guard.hpp"
#include "tensor/trace.hpp"
#include "train/state_tensors.hpp"
#include "train/trainer.hpp"

namespace hr {
namespace {

using FeederWords = std::array<int64_t, 4>;  // The fields of a Feeder::State.

using BestWords = std::array<int64_t, 2>;  // A BestEpoch's `epoch` and `epochs_since`.

constexpr std::string_view kCarry = "carry.";
constexpr std::string_view kSums = "sums.";
constexpr std::string_view kHistory = "history.";
constexpr std::string_view kBestWeights = "best.weights.";
constexpr std::string_view kBestAverage = "best.average.";
constexpr std::string_view kMetadata = "metadata.";
constexpr std::string_view kWeights = "weights.";  // Only on the way to the other ranks.

constexpr size_t kMostMetadataBytes = size_t{1} << 20;

std::string rank_prefix(int64_t rank) { return concat("rank", rank, "."); }

void require_count(int64_t count, const char* noun) {
  if (count < 0 || count > INT64_MAX / 2) fail(Code::format, "it has taken ", count, " ", noun);
}

void require_same_recipe(const Metadata& saved, const Metadata& own) {
  const auto text_of = [](const Metadata& settings, const char* part) {
    const auto found = settings.find(part);
    return found != settings.end() ? "'" + found->second + "'" : "not set";
  };
  for (const char* part : {"optimizer", "schedule", "param_groups", "accumulate", "ema_decay"}) {
    if (text_of(saved, part) == text_of(own, part)) continue;
    fail(Code::value, "its ", part, " is ", text_of(saved, part), ", but this trainer's is ",
         text_of(own, part));
  }
}

// All that the ranks need of a checkpoint, as tensors.
TensorMap read_checkpoint(std::string_view path, const Recipe& recipe) {
  SavedModel saved = read_model_file(os::File(path), true);
  if (!saved.settings.contains("optimizer")) {
    fail(Code::format, path, " is a model, not a checkpoint: it has no trainer's state; ",
         "load_parameters takes its weights");
  }
  with_context([&] { return concat("cannot resume from ", path); },
               [&] { require_same_recipe(saved.settings, recipe.describe()); });
  for (const auto& [name, id] : saved.graph.parameters()) {
    saved.state.set(concat(kWeights, name), saved.graph.value(id).data);
  }
  saved.state.set("seed", pack(saved.seed, DType::int64));
  return std::move(saved.state);
}

Feeder::State position_for(const Feeder& feeder, const TensorMap& own, int64_t ranks,
                           const Group& group) {
  if (ranks != group.place().world_size) {
    fail(Code::value, "its feeders' positions are those of ", ranks, " ranks, and there are now ",
         group.place().world_size,
         "; load it without a feeder, and choose the epoch with set_epoch");
  }
  if (own.find("feeder") == nullptr) fail(Code::value, "it was saved without a feeder");
  const auto [seed, epoch, batches, fingerprint] = unpack<FeederWords>(own, "feeder", DType::int64);
  const Feeder::State saved{static_cast<uint64_t>(seed), epoch, batches,
                            static_cast<uint64_t>(fingerprint)};
  if (saved.fingerprint != feeder.state().fingerprint) {
    fail(Code::value, "its feeder had other rows than this one, or another batch_size, shuffle, ",
         "drop_last, world_size, pad_shards, max_tokens, bucket_batches, chunk_length, weights, ",
         "num_samples or replacement");
  }
  return saved;
}

// A feeder whose batches have run out has gone on to its next epoch. If the last is still to be
// validated, or other ranks are still in it, the checkpoint has the end of that one instead.
Feeder::State position_to_save(const Feeder& feeder, const OpenEpoch& open) {
  const Feeder::State now = feeder.state();
  const bool just_ended = open.end && now.fingerprint == open.end->fingerprint &&
                          now.epoch == open.end->epoch + 1 && now.batches == 0;
  return just_ended ? *open.end : now;
}

void add_best(TensorMap& state, const BestEpoch& best) {
  if (best.goal.empty() && best.epoch < 0) return;
  state.set("best.goal", pack_text(best.goal));
  state.set("best.score", pack(best.score, DType::float64));
  state.set("best.epoch", pack(BestWords{best.epoch, best.epochs_since}, DType::int64, {2}));
  add_under(state, kBestWeights, best.weights);
  add_under(state, kBestAverage, best.average);
}

BestEpoch best_in(const TensorMap& saved, int64_t epochs) {
  const Tensor* goal = saved.find("best.goal");
  if (goal == nullptr) return {};
  const auto [epoch, epochs_since] = unpack<BestWords>(saved, "best.epoch", DType::int64);
  if (epoch < -1 || epoch >= epochs) {
    fail(Code::format, "it is corrupt: its best epoch is ", epoch, " of ", epochs);
  }
  require_count(epochs_since, "epochs since the best");
  return {.goal = unpack_text(*goal),
          .score = unpack<double>(saved, "best.score", DType::float64),
          .epoch = epoch,
          .epochs_since = epochs_since,
          .weights = found_under(saved, kBestWeights),
          .average = found_under(saved, kBestAverage)};
}

}  // namespace

struct Trainer::Resumption {
  Carry carry;
  uint64_t seed = 0;
  int64_t steps = 0;
  double lr = 0;
  Plateau plateau;
  History history;
  BestEpoch best;
  OpenEpoch open_epoch;
  Metadata metadata;
  std::optional<Feeder::State> position;
};

void require_checkpoint_name(std::string_view path) {
  if (format_of_path(path) != FileKind::onnx) return;
  fail(Code::value, "cannot save a checkpoint as ", path, ": ONNX has no place for a ",
       "trainer's state; save the model to export it");
}

Metadata Trainer::metadata() const {
  const auto lock = mutex_.lock_unless_held();
  return metadata_;
}

void Trainer::set_metadata(Metadata metadata) {
  size_t bytes = 0;
  for (const auto& [key, text] : metadata) {
    if (!is_utf8(key)) fail(Code::value, "the metadata's key ", quote(key), " is not UTF-8");
    bytes += key.size() + text.size();
  }
  if (bytes > kMostMetadataBytes) {
    fail(Code::value, "the metadata has ", bytes, " bytes; the most is ", kMostMetadataBytes);
  }
  const std::lock_guard lock(mutex_);
  const ForkGuard whole;
  metadata_ = std::move(metadata);
}

Trainer::CheckpointLocks Trainer::lock_for_checkpoint(const Feeder* feeder) const {
  CheckpointLocks locks;
  if (feeder != nullptr) locks.position = feeder->hold_position();
  locks.trainer = std::unique_lock(mutex_);
  if (const uint64_t thread = reserved_by_; thread != 0 && thread != this_thread_number()) {
    fail(Code::state, "in a group, a checkpoint cannot be saved or loaded while another thread is ",
         "in fit or evaluate, since the ranks would be at different steps; do it between epochs");
  }
  return locks;
}

TensorMap Trainer::rank_state(const Feeder* feeder) const {
  TensorMap own;
  for (const auto& [name, tensor] : carry_.state()) {
    own.set(concat(kCarry, name), tensor.to(host_device()));
  }
  if (feeder == nullptr) return own;
  const auto [seed, epoch, batches, fingerprint] = position_to_save(*feeder, open_epoch_);
  const FeederWords words{static_cast<int64_t>(seed), epoch, batches,
                          static_cast<int64_t>(fingerprint)};
  own.set("feeder", pack(words, DType::int64, {std::ssize(words)}));
  for (const auto& [name, sum] : open_epoch_.sums)
    own.set(concat(kSums, name), sum.to(host_device()));
  return own;
}

TensorMap Trainer::shared_state() const {
  TensorMap state;
  state.set("steps", pack(counted_steps(), DType::int64));
  state.set("lr", pack(updater_.optimizer().settings().lr, DType::float64));
  state.set("ranks", pack(int64_t{group_->place().world_size}, DType::int64));
  for (const Updater::Part& part : updater_.state()) add_under(state, part.prefix, part.tensors);
  if (recipe_.optimizer.schedule.kind == ScheduleKind::plateau) {
    state.set("plateau", pack(plateau_, DType::float64, {sizeof(Plateau) / sizeof(double)}));
  }
  add_under(state, kHistory, history_.columns());
  add_best(state, best_);
  for (const auto& [key, text] : metadata_) state.set(concat(kMetadata, key), pack_text(text));
  return state;
}

void Trainer::save(std::string_view path, const Feeder* feeder) const {
  const Span span("train", "save checkpoint");
  const CheckpointLocks locks = lock_for_checkpoint(feeder);
  const TensorMap own = group_->attempt([&] {
    require_checkpoint_name(path);
    return rank_state(feeder);
  });
  group_->rendezvous(CollectiveTag::save, feeder != nullptr ? 1 : 0);

  TensorMap state = shared_state();
  for (int rank = 0; rank < group_->place().world_size; ++rank) {
    add_under(state, rank_prefix(rank), group_->share(own, rank));
  }
  group_->attempt([&] {
    if (!group_->leads()) return;
    Destination file(path);
    write_model_file(file, {.graph = model_->snapshot(),
                            .seed = seed_,
                            .seeds_taken = 1,  // By this trainer.
                            .state = std::move(state),
                            .settings = recipe_.describe()});
  });
  group_->rendezvous(CollectiveTag::save);
}

Trainer::Resumption Trainer::check_checkpoint(const TensorMap& saved, const Feeder* feeder) const {
  require_alike(found_under(saved, kWeights),
                live_parameters(*model_, names_of(model_->graph().parameters())), "parameter");
  for (const Updater::Part& part : updater_.state()) {
    require_alike(found_under(saved, part.prefix), part.tensors, part.noun);
  }
  Accumulator::require_intact(found_under(saved, "accumulator."));
  for (const char* name : {"steps", "optimizer.updates", "accumulator.steps"}) {
    if (saved.find(name) != nullptr)
      require_count(unpack<int64_t>(saved, name, DType::int64), "steps");
  }

  // Another number of ranks divides the rows differently, so no rank's own state fits.
  const auto ranks = unpack<int64_t>(saved, "ranks", DType::int64);
  const Place& place = group_->place();
  const TensorMap own =
      ranks == place.world_size ? found_under(saved, rank_prefix(place.rank)) : TensorMap();
  Resumption found{.carry = carry_.with_state(found_under(own, kCarry)),
                   .seed = unpack<uint64_t>(saved, "seed", DType::int64),
                   .steps = unpack<int64_t>(saved, "steps", DType::int64),
                   .lr = unpack<double>(saved, "lr", DType::float64),
                   .history = History(found_under(saved, kHistory))};
  require_lr(found.lr);
  if (recipe_.optimizer.schedule.kind == ScheduleKind::plateau) {
    found.plateau = unpack<Plateau>(saved, "plateau", DType::float64);
  }
  found.best = best_in(saved, found.history.size());
  if (found.best.weights.size() + found.best.average.size() > 0) {
    require_alike(found.best.weights, live_parameters(*model_, moved_.names), "best parameter");
    require_alike(found.best.average, updater_.average(), "best average of");
  }
  for (const auto& [key, text] : found_under(saved, kMetadata))
    found.metadata[key] = unpack_text(text);
  if (feeder == nullptr) return found;
  found.position = position_for(*feeder, own, ranks, *group_);
  const TensorMap sums = found_under(own, kSums);
  for (const auto& [name, sum] : sums) {
    found.open_epoch.sums.set(
        name, pack(unpack<RunningMean>(sums, name, DType::float64), DType::float64, {2}));
  }
  return found;
}

void Trainer::load(std::string_view path, Feeder* feeder) {
  const CheckpointLocks locks = lock_for_checkpoint(feeder);
  TensorMap saved = group_->attempt(
      [&] { return group_->leads() ? read_checkpoint(path, recipe_) : TensorMap(); });
  group_->rendezvous(CollectiveTag::load, feeder != nullptr ? 1 : 0);
  saved = group_->share(saved);

  // Every rank checks all of it before any changes a thing.
  Resumption found = group_->attempt([&] {
    return with_context([&] { return concat("cannot resume from ", path); },
                        [&] { return check_checkpoint(saved, feeder); });
  });
  group_->rendezvous(CollectiveTag::load);

  if (found.position) feeder->set_state(*found.position);
  const auto turn = model_->take_turn_to_change();
  const ForkGuard whole;
  model_->overwrite_parameters(found_under(saved, kWeights));
  for (const Updater::Part& part : updater_.state()) {
    for (const auto& [name, live] : part.tensors) copy_elements(live, saved.at(part.prefix + name));
  }
  updater_.optimizer().set_base_lr(found.lr);
  carry_.take_state(found.carry);
  seed_ = found.seed;
  steps_ += found.steps - counted_steps();
  plateau_ = found.plateau;
  history_ = std::move(found.history);
  best_ = std::move(found.best);
  open_epoch_ = std::move(found.open_epoch);
  metadata_ = std::move(found.metadata);
}

}  // namespace hr
