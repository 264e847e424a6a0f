#include "train/group/group.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <utility>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/random.hpp"

namespace hr {
namespace {

struct TagText {
  const char* name;
  const char* terms;
};

// By CollectiveTag.
constexpr std::array<TagText, 9> kTags = {{
    {"making a trainer", "arguments"},
    {"a training step",
     "trainers or learning rates, or they differ in on_non_finite or in which gradients they "
     "apply"},
    {"fit", "epochs, metrics or logging, or they differ in validation or checkpoints"},
    {"evaluate", "outputs"},
    {"save", "feeders: all or none must pass one"},
    {"load", "feeders: all or none must pass one"},
    {"all_reduce", "numbers of values"},
    {"broadcast", "sizes or roots"},
    {"barrier", "arguments"},
}};

// Counts of ranks, which floats hold exactly.
struct Tally {
  std::array<float, kTags.size()> tags{};
  std::array<float, 32> term_bits{};  // Where all agree, each is 0 or the world size.
  float busy = 0;
  float failed = 0;
};

Tally sum_tallies(Group& group, const Tally& own) {
  auto counts = std::bit_cast<std::array<float, sizeof(Tally) / sizeof(float)>>(own);
  group.all_reduce(counts);
  return std::bit_cast<Tally>(counts);
}

std::string describe_tags(const Tally& tally) {
  std::vector<std::string> parts;
  for (size_t index = 0; index < kTags.size(); ++index) {
    const auto ranks = static_cast<int>(tally.tags[index]);
    if (ranks > 0) parts.push_back(concat(ranks, " in ", kTags[index].name));
  }
  return join(parts, std::identity());
}

// As other ranks should see it. Only this one can raise a callback's own exception, or
// be cancelled.
Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    const bool own = error.code() == Code::callback || error.code() == Code::interrupted;
    return {own ? Code::state : error.code(), error.what()};
  } catch (const Cancelled& cancelled) {
    return {Code::state, cancelled.what()};
  } catch (const std::bad_alloc&) {
    return {Code::memory, "out of host memory"};
  } catch (const std::exception& error) {
    return {Code::internal, error.what()};
  }
}

}  // namespace

void require_rank(const char* name, int rank, const Place& place) {
  if (rank >= 0 && rank < place.world_size) return;
  fail(Code::value, name, " must be from 0 to ", place.world_size - 1, ", not ", rank);
}

Group::Group(const Place& place, std::unique_ptr<Collectives> collectives)
    : place_(place), collectives_(std::move(collectives)) {
  constexpr int kMostRanks = 1 << 24;
  if (place.world_size < 1 || place.world_size > kMostRanks) {
    fail(Code::value, "world_size must be from 1 to ", kMostRanks, ", not ", place.world_size);
  }
  require_rank("rank", place.rank, place);
  require_rank("local_rank", place.local_rank, place);
}

int Group::rendezvous(CollectiveTag tag, uint64_t terms, bool busy) {
  if (alone()) return busy ? 1 : 0;
  const auto own = static_cast<size_t>(tag);
  Tally tally{.busy = busy ? 1.0F : 0.0F};
  tally.tags[own] = 1;
  uint64_t hash = random_bits(terms, 0);
  for (float& bit : tally.term_bits) bit = static_cast<float>(std::exchange(hash, hash >> 1) & 1);

  tally = sum_tallies(*this, tally);
  const auto all = static_cast<float>(place_.world_size);
  if (tally.failed > 0) throw first_failure(nullptr);
  if (tally.tags[own] != all) {
    fail(Code::state, "every rank must make the same calls in the same order, but there are ",
         describe_tags(tally));
  }
  if (std::ranges::any_of(tally.term_bits, [&](float ones) { return ones != 0 && ones != all; })) {
    fail(Code::value, "the ranks have come to ", kTags[own].name, " with different ",
         kTags[own].terms);
  }
  return static_cast<int>(tally.busy);
}

void Group::give_up(std::string reason) {
  const std::lock_guard lock(mutex_);
  if (why_over_.empty()) why_over_ = std::move(reason);
}

void Group::all_reduce(std::span<float> values) {
  if (!values.empty()) use_transport([&] { collectives_->all_reduce(values); });
}

void Group::broadcast(std::span<std::byte> bytes, int root) {
  if (!bytes.empty()) use_transport([&] { collectives_->broadcast(bytes, root); });
}

std::string Group::share(std::string text, int root) {
  text.resize(share_plain<uint64_t>(text.size(), root));
  broadcast(std::as_writable_bytes(std::span(text)), root);
  return text;
}

TensorMap Group::share(const TensorMap& tensors, int root) {
  const bool sends = place_.rank == root;
  const int64_t count = share_plain(tensors.size(), root);
  TensorMap shared;
  for (int64_t index = 0; index < count; ++index) {
    const std::string name = share(sends ? tensors[index].name : "", root);
    Tensor tensor = sends ? tensors[index].tensor.to(host_device()) : Tensor();
    const DType dtype = share_plain(tensor.dtype(), root);
    const Shape shape = share_plain(tensor.shape(), root);
    if (!sends) tensor = Tensor::empty(dtype, shape);
    broadcast({tensor.data(), static_cast<size_t>(tensor.bytes())}, root);
    shared.set(name, std::move(tensor));
  }
  return shared;
}

void Group::use_transport(FunctionRef<void()> collective) {
  if (alone()) return;
  if (fork_generation_ != os::fork_generation()) {
    fail(Code::state, "the group was inherited through fork, and belongs to the parent process");
  }
  if (Watchdog::is_in_callback()) {
    fail(Code::state, "a callback or a signal handler cannot use the group while that waits");
  }
  const std::lock_guard lock(mutex_);
  if (!why_over_.empty()) fail(Code::state, "the group cannot go on: ", why_over_);
  try {
    collective();
  } catch (const std::exception& error) {
    why_over_ = error.what();
    throw;
  }
}

// A byte travels as a float, to which the other ranks add zeros.
void Group::gather_bytes(std::span<const std::byte> own, std::span<std::byte> all) {
  std::vector<float> sums(all.size());
  std::ranges::transform(own, sums.begin() + place_.rank * std::ssize(own),
                         [](std::byte byte) { return std::to_integer<uint8_t>(byte); });
  all_reduce(sums);
  std::ranges::transform(sums, all.begin(),
                         [](float sum) { return std::byte{static_cast<uint8_t>(sum)}; });
}

void Group::announce_failure() {
  if (alone()) return;
  const Error own = current_error();
  try {
    sum_tallies(*this, {.failed = 1});
    first_failure(&own);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The group is over, as its next call will say. This rank's own failure came first.
  }
}

Error Group::first_failure(const Error* own) {
  const std::vector<int32_t> codes =
      gather<int32_t>({own != nullptr ? static_cast<int32_t>(own->code()) : 0});
  const auto first = std::ranges::find_if(codes, [](int32_t code) { return code != 0; });
  if (first == codes.end()) fail(Code::state, "the group's all_reduce does not sum its values");
  const auto rank = static_cast<int>(first - codes.begin());
  return {static_cast<Code>(*first),
          concat("on rank ", rank, ": ", share(own != nullptr ? own->what() : "", rank))};
}

}  // namespace hr
