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
#include "train/group/device_transport.hpp"

namespace hr {
namespace {

struct TagText {
  const char* name;
  const char* terms;
};

// By CollectiveTag.
constexpr std::array<TagText, 10> kTags = {{
    {"making a trainer", "arguments"},
    {"a training step",
     "trainers or learning rates, or they differ in on_non_finite or in which gradients they "
     "apply"},
    {"fit", "epochs, metrics or logging, or they differ in validation or checkpoints"},
    {"evaluate", "outputs"},
    {"save", "feeders: all or none must pass one"},
    {"load", "feeders: all or none must pass one"},
    {"all_reduce", "numbers of values or dtypes"},
    {"broadcast", "sizes or roots"},
    {"barrier", "arguments"},
    {"connecting their devices", "values of HEADRACE_NCCL"},
}};

// Counts of ranks, which floats hold exactly.
struct Tally {
  std::array<float, kTags.size()> tags{};
  std::array<float, 32> term_bits{};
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

Error different_calls(const std::string& calls) {
  return {Code::state,
          "every rank must make the same calls in the same order, but there are " + calls};
}

Error different_terms(CollectiveTag tag) {
  const auto [name, terms] = kTags[static_cast<size_t>(tag)];
  return {Code::value, concat("the ranks have come to ", name, " with different ", terms)};
}

void spell_terms(uint64_t terms, std::span<float> bits) {
  uint64_t hash = random_bits(terms, 0);
  for (float& bit : bits) bit = static_cast<float>(std::exchange(hash, hash >> 1) & 1);
}

Group::Group() = default;
Group::~Group() = default;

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
  if (const std::exception_ptr failure = settle(false))
    attempt([&] { std::rethrow_exception(failure); });
  const auto own = static_cast<size_t>(tag);
  Tally tally{.busy = busy ? 1.0F : 0.0F};
  tally.tags[own] = 1;
  spell_terms(terms, tally.term_bits);

  tally = sum_tallies(*this, tally);
  const auto all = static_cast<float>(place_.world_size);
  if (tally.failed > 0) throw first_failure(nullptr);
  if (tally.tags[own] != all) throw different_calls(describe_tags(tally));
  if (std::ranges::any_of(tally.term_bits, [&](float ones) { return ones != 0 && ones != all; })) {
    throw different_terms(tag);
  }
  return static_cast<int>(tally.busy);
}

std::exception_ptr Group::settle(bool failed) {
  require_usable_here();
  return give_up_if_fails([&] {
    const std::shared_ptr<Streak> streak = streak_ ? std::move(streak_) : nullptr;
    std::exception_ptr failure = streak ? streak->end(failed) : nullptr;
    for (const auto& [device, transport] : connections_) {
      if (transport) transport->wait_for_all();
    }
    return failure;
  });
}

DeviceTransport* Group::connect(Device& device) {
  if (alone()) return nullptr;
  const auto found =
      std::ranges::find(connections_.rbegin(), connections_.rend(), &device, &Connection::device);
  // Counted from 1. If it is the same on all ranks, each has the device that it had then.
  const auto number = static_cast<int32_t>(connections_.rend() - found);
  const bool is_latest = number > 0 && number == std::ssize(connections_);
  if (rendezvous(CollectiveTag::connect, 0, !is_latest) == 0) return found->transport.get();
  const std::vector<int32_t> numbers = gather<int32_t>({number});
  if (number > 0 && std::ranges::count(numbers, number) == place_.world_size)
    return found->transport.get();
  connections_.push_back({&device, DeviceTransport::start(*this, *collectives_, device)});
  return connections_.back().transport.get();
}

void Group::give_up(std::string reason) {
  const std::lock_guard lock(mutex_);
  if (why_over_.empty()) why_over_ = std::move(reason);
}

void Group::all_reduce(std::span<float> values) {
  if (!values.empty()) use_transport([&] { collectives_->all_reduce(values); });
}

void Group::all_reduce(const Tensor& tensor, DeviceTransport* transport) {
  Device& device = tensor.device();
  if (transport == nullptr) {
    const Tensor on_host = tensor.to(host_device());
    on_host.storage()->wait();
    all_reduce({on_host.data<float>(), static_cast<size_t>(tensor.count())});
    if (!device.is_host()) copy_elements(tensor, on_host);
    return;
  }
  device.order_after(Stream::compute, tensor.storage()->pending().event);
  device.order_after(Stream::collective, device.record(Stream::compute));
  transport->all_reduce(tensor.data(), tensor.count(), tensor.dtype());
  device.order_after(Stream::compute, transport->mark().event);
  tensor.storage()->set_pending(
      {device.record(Stream::compute), tensor.storage()->pending().error});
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

void Group::require_usable_here() const {
  if (fork_generation_ != os::fork_generation()) {
    fail(Code::state, "the group was inherited through fork, and belongs to the parent process");
  }
  if (Watchdog::is_in_callback()) {
    fail(Code::state, "a callback or a signal handler cannot use the group while that waits");
  }
}

void Group::use_transport(FunctionRef<void()> collective) {
  if (alone()) return;
  require_usable_here();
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
    settle(true);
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
