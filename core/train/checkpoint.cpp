// A trainer's state, in a model file. docs/formats.md lists what goes under which name.
#include <array>
#include <cstring>
#include <optional>

#include "base/error.hpp"
#include "formats/model_file.hpp"
#include "runtime/model_files.hpp"
#include "tensor/fork_guard.hpp"
#include "tensor/trace.hpp"
#include "train/trainer.hpp"

namespace hr {
namespace {

using FeederWords = std::array<int64_t, 4>;  // The fields of a Feeder::State.

constexpr std::string_view kRule = "optimizer";  // The one setting.
constexpr std::string_view kOptimizer = "optimizer.";
constexpr std::string_view kCarry = "carry.";
constexpr std::string_view kWeights = "weights.";  // Only on the way to the other ranks.

std::string rank_prefix(int64_t rank) { return concat("rank", rank, "."); }

void add_under(TensorMap& to, std::string_view prefix, const TensorMap& tensors) {
  for (const auto& [name, tensor] : tensors) to.set(concat(prefix, name), tensor);
}

TensorMap found_under(const TensorMap& tensors, std::string_view prefix) {
  TensorMap found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found.set(name.substr(prefix.size()), tensor);
  }
  return found;
}

template <class Plain>
Tensor pack(const Plain& value, DType dtype, const Shape& shape = {}) {
  Tensor tensor = Tensor::empty(dtype, shape);
  std::memcpy(tensor.data(), &value, sizeof value);
  return tensor;
}

template <class Plain>
Plain unpack(const TensorMap& tensors, std::string_view name, DType dtype) {
  const Tensor* tensor = tensors.find(name);
  if (tensor == nullptr || tensor->dtype() != dtype || tensor->bytes() != sizeof(Plain)) {
    fail(Code::format, "it is corrupt: ", quote(name), " is missing or of the wrong type");
  }
  Plain value;
  std::memcpy(&value, tensor->data(), sizeof value);
  return value;
}

// `noun` is for the message: "parameter".
void require_alike(const TensorMap& saved, const TensorMap& live, std::string_view noun) {
  for (const auto& [name, tensor] : live) {
    const Tensor* found = saved.find(name);
    if (found == nullptr) fail(Code::name, "it lacks this trainer's ", noun, " ", quote(name));
    if (found->shape() != tensor.shape() || found->dtype() != tensor.dtype()) {
      fail(Code::shape, "its ", noun, " ", quote(name), " is ", found->dtype(), " ", found->shape(),
           ", but this trainer's is ", tensor.dtype(), " ", tensor.shape());
    }
  }
  for (const auto& [name, tensor] : saved) {
    if (live.find(name) == nullptr)
      fail(Code::name, "this trainer lacks its ", noun, " ", quote(name));
  }
}

// All that the ranks need of a checkpoint, as tensors.
TensorMap read_checkpoint(std::string_view path, const OptimizerSettings& settings) {
  SavedModel saved = read_model_file(os::File(path), true);
  const auto rule = saved.settings.find(kRule);
  if (rule == saved.settings.end()) {
    fail(Code::format, path, " is a model, not a checkpoint: it has no trainer's state; ",
         "load_parameters takes its weights");
  }
  if (rule->second != to_string(settings)) {
    fail(Code::value, "cannot resume from ", path, ": its optimizer is ", quote(rule->second),
         ", but this trainer's is ", quote(to_string(settings)));
  }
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
         "drop_last, world_size, pad_shards, max_tokens, bucket_batches or chunk_length");
  }
  return saved;
}

}  // namespace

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

void Trainer::save(std::string_view path, const Feeder* feeder) const {
  const Span span("train", "save checkpoint");
  const CheckpointLocks locks = lock_for_checkpoint(feeder);
  TensorMap own;
  group_->attempt([&] {
    if (format_of_path(path) == FileKind::onnx) {
      fail(Code::value, "cannot save a checkpoint as ", path, ": ONNX has no place for a ",
           "trainer's state; save the model to export it");
    }
    for (const auto& [name, tensor] : carry_.state()) {
      own.set(concat(kCarry, name), tensor.to(host_device()));
    }
    if (feeder == nullptr) return;
    const auto [seed, epoch, batches, fingerprint] = feeder->state();
    const FeederWords words{static_cast<int64_t>(seed), epoch, batches,
                            static_cast<int64_t>(fingerprint)};
    own.set("feeder", pack(words, DType::int64, {std::ssize(words)}));
  });
  group_->rendezvous(CollectiveTag::save, feeder != nullptr ? 1 : 0);

  const int64_t ranks = group_->place().world_size;
  TensorMap state;
  state.set("steps", pack(steps_, DType::int64));
  state.set("lr", pack(optimizer_.settings().lr, DType::float64));
  state.set("ranks", pack(ranks, DType::int64));
  add_under(state, kOptimizer, optimizer_.state());
  for (int rank = 0; rank < ranks; ++rank) {
    add_under(state, rank_prefix(rank), group_->share(own, rank));
  }
  group_->attempt([&] {
    if (!group_->leads()) return;
    Destination file(path);
    write_model_file(file, {.graph = model_->snapshot(),
                            .seed = seed_,
                            .seeds_taken = 1,  // By this trainer.
                            .state = std::move(state),
                            .settings = {{std::string(kRule), to_string(optimizer_.settings())}}});
  });
  group_->rendezvous(CollectiveTag::save);
}

void Trainer::load(std::string_view path, Feeder* feeder) {
  const CheckpointLocks locks = lock_for_checkpoint(feeder);
  TensorMap saved = group_->attempt(
      [&] { return group_->leads() ? read_checkpoint(path, optimizer_.settings()) : TensorMap(); });
  group_->rendezvous(CollectiveTag::load, feeder != nullptr ? 1 : 0);
  saved = group_->share(saved);

  // Every rank checks all of it before any changes a thing.
  const TensorMap weights = found_under(saved, kWeights);
  const TensorMap moments = found_under(saved, kOptimizer);
  Carry carry = carry_;
  std::optional<Feeder::State> position;
  uint64_t seed = 0;
  int64_t steps = 0;
  double lr = 0;
  const auto check = [&] {
    require_alike(weights, live_parameters(names_of(model_->graph().parameters())), "parameter");
    require_alike(moments, optimizer_.state(), "optimizer state");
    seed = unpack<uint64_t>(saved, "seed", DType::int64);
    steps = unpack<int64_t>(saved, "steps", DType::int64);
    lr = unpack<double>(saved, "lr", DType::float64);
    require_lr(lr);
    for (const int64_t count : {steps, unpack<int64_t>(moments, "updates", DType::int64)}) {
      if (count < 0 || count > INT64_MAX / 2) fail(Code::format, "it has taken ", count, " steps");
    }
    // Another number of ranks divides the rows differently, so no rank's own state fits.
    const auto ranks = unpack<int64_t>(saved, "ranks", DType::int64);
    const Place& place = group_->place();
    const TensorMap own =
        ranks == place.world_size ? found_under(saved, rank_prefix(place.rank)) : TensorMap();
    carry = carry_.with_state(found_under(own, kCarry));
    if (feeder != nullptr) position = position_for(*feeder, own, ranks, *group_);
  };
  group_->attempt(
      [&] { with_context([&] { return concat("cannot resume from ", path); }, check); });
  group_->rendezvous(CollectiveTag::load);

  if (position) feeder->set_state(*position);
  const auto turn = model_->take_turn_to_change();
  const ForkGuard whole;
  model_->overwrite_parameters(weights);
  for (const auto& [name, live] : optimizer_.state()) copy_elements(live, moments.at(name));
  optimizer_.set_lr(lr);
  carry_.take_state(carry);
  seed_ = seed;
  steps_ = steps;
}

}  // namespace hr
