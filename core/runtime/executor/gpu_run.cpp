#include "runtime/executor/gpu_run.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/sizes.hpp"
#include "tensor/trace.hpp"

namespace hr {

std::string GpuRun::run() {
  list_twins();
  const std::optional<uint64_t> terms = cuda::capture_terms();
  std::string reason = terms ? obstacle() : "HEADRACE_CUDA_GRAPHS is 0";
  if (!terms || !reason.empty()) {
    launch_directly(nullptr);
    return reason;
  }
  Replays& replays = sequel_.replays != nullptr ? *sequel_.replays : call_.model_.replays();
  const std::shared_ptr<Replay> replay = replays.find(call_.plan_, variant(*terms));
  reason = try_graph(*replay);
  if (!reason.empty()) launch_directly(replay.get());
  return reason;
}

std::string GpuRun::obstacle() const {
  if (call_.plan_->capture_obstacle != nullptr) return call_.plan_->capture_obstacle;
  if (Recording::active()) return "a trace times each step";
  if (observer_ != nullptr && !observer_->only_queues()) return "the host follows each step";
  // Its twin would be aligned, and for that cuBLAS may choose a kernel that gives other bits.
  const auto is_misaligned = [](const Twin& twin) {
    return reinterpret_cast<uintptr_t>(twin.tensor->data()) % 16 != 0;
  };
  return std::ranges::any_of(twins_, is_misaligned) ? "a tensor is not aligned to 16 bytes" : "";
}

void GpuRun::list_twins() {
  twin_bytes_ = kBufferAlignment;
  const auto add = [&](Tensor& tensor, bool in, bool out) {
    if (!tensor.defined() || tensor.bytes() == 0) return;
    twins_.push_back({&tensor, twin_bytes_, in, out});
    twin_bytes_ += round_up(tensor.bytes(), kBufferAlignment);
  };
  for (Tensor& input : call_.stage_.inputs) add(input, true, false);
  for (size_t index = 0; index < call_.first_transient_; ++index)
    add(call_.results_[index], false, true);
  for (Tensor* state : sequel_.state) add(*state, true, true);
}

uint64_t GpuRun::variant(uint64_t terms) const {
  uint64_t key = derive_key(derive_key(terms, sequel_.variant), call_.fault() != nullptr ? 1 : 0);
  for (const Twin& twin : twins_) key = derive_key(key, twin.tensor->bytes());
  return key;
}

std::string GpuRun::try_graph(Replay& replay) {
  const std::unique_lock turn(replay.turn, std::try_to_lock);
  if (!turn) return "another thread is launching its graph";
  check_cancelled();
  WeightLock& weights = call_.model_.weight_lock();
  std::optional<WeightLock::Reading> reading;
  std::optional<WeightLock::Writing> writing;
  if (!call_.stage_.weights && sequel_.written.empty()) reading.emplace(weights, call_.plan_->work);
  if (!call_.stage_.weights && !reading) writing.emplace(weights);

  if (std::string reason = replay.obstacle(twin_bytes_, call_.kernels().cache()); !reason.empty())
    return reason;
  if (!take_blocks(replay)) return "the memory of its graph is not free";
  call_.finish_upload();
  const Moves own = moves();
  if (replay.graph() == nullptr) {
    try {
      replay.keep(capture(own));
    } catch (const Error& error) {
      blocks_.clear();
      std::string reason = concat("its capture failed: ", error.what());
      replay.postpone(reason);
      return reason;
    }
  }
  replay.graph()->launch(own);
  replay.note_replay();
  invalidate_written();
  // At once, so that another thread's call finds them in the cache.
  call_.give_up_memory();
  return "";
}

// A new graph gets the call's own. If it fails, the call has memory for launching directly.
bool GpuRun::take_blocks(Replay& replay) {
  Workspace& workspace = call_.kernels().workspace();
  if (replay.graph() == nullptr) {
    try {
      blocks_ = {call_.arena_, workspace.exchange(nullptr), nullptr};
      workspace.exchange(blocks_[kWorkspace]);
      blocks_[kTwins] = call_.model_.device().allocate(twin_bytes_);
      return true;
    } catch (const Error& error) {
      if (error.code() != Code::memory) throw;
      replay.postpone("there is no memory for a graph");
      return false;
    }
  }
  call_.give_up_memory();
  for (size_t index = call_.first_transient_; index < call_.results_.size(); ++index)
    call_.results_[index] = {};
  blocks_ = replay.graph()->take_blocks();
  if (blocks_.empty()) replay.note_miss();
  call_.arena_ = blocks_.empty() ? call_.allocate_arena() : blocks_[kArena];
  call_.place_values();
  return !blocks_.empty();
}

// The weights that it writes are packed again in each launch, and so in the capture, which packs
// nothing.
std::unique_ptr<DeviceGraph> GpuRun::capture(const Moves& moves) {
  std::vector<Tensor> others;
  others.reserve(twins_.size());
  for (const Twin& twin : twins_)
    others.emplace_back(blocks_[kTwins], twin.offset, twin.tensor->dtype(), twin.tensor->shape());
  auto* other_fault =
      call_.fault() != nullptr ? reinterpret_cast<Fault*>(blocks_[kTwins]->data()) : nullptr;
  const auto turn_over = [&] {
    for (size_t index = 0; index < twins_.size(); ++index)
      std::swap(*twins_[index].tensor, others[index]);
    std::swap(call_.context_.fault, other_fault);
    call_.place_values();
    call_.capturing_ = !call_.capturing_;
    invalidate_written();
  };
  turn_over();
  try {
    auto graph = cuda::capture(call_.model_.device().index(), blocks_, moves, [&] {
      call_.launch_steps(observer_);
      if (sequel_.queue) (*sequel_.queue)();
    });
    turn_over();
    return graph;
  } catch (...) {
    turn_over();
    throw;
  }
}

Moves GpuRun::moves() const {
  std::byte* const twins = blocks_[kTwins]->data();
  Moves moves;
  for (const Word& word : {call_.key_word(random_key_), sequel_.word}) {
    if (word.address != nullptr) moves.in.push_back({.to = word.address, .word = word.bits});
  }
  if (Fault* const fault = call_.context_.fault) {
    moves.in.push_back({.to = twins});  // Clears the site.
    moves.out.push_back({twins, fault, sizeof(Fault)});
  }
  for (const auto& [tensor, offset, in, out] : twins_) {
    if (in) moves.in.push_back({tensor->data(), twins + offset, tensor->bytes()});
    if (out) moves.out.push_back({twins + offset, tensor->data(), tensor->bytes()});
  }
  return moves;
}

void GpuRun::invalidate_written() const {
  for (const ValueId id : sequel_.written)
    call_.kernels().cache().invalidate(call_.model_.parameter(id).data());
}

void GpuRun::launch_directly(Replay* replay) {
  if (replay == nullptr) return call_.launch_directly(random_key_, observer_, sequel_, [] {});
  KernelContext& kernels = call_.kernels();
  const int64_t entries = kernels.workspace().entries();
  uint64_t version = 0;
  kernels.list_kept_weights(&call_.kept_weights_);
  call_.launch_directly(random_key_, observer_, sequel_, [&] {
    std::vector<const void*>& kept = call_.kept_weights_;
    std::set<const void*> unwritten(kept.begin(), kept.end());
    for (const ValueId id : sequel_.written) unwritten.erase(call_.model_.parameter(id).data());
    kept.assign(unwritten.begin(), unwritten.end());
    version = version_of(kernels.cache(), kept);
    kernels.list_kept_weights(nullptr);
  });
  // Each step enters the workspace too.
  const int64_t count = kernels.workspace().entries() - entries - std::ssize(call_.plan_->steps);
  const std::unique_lock turn(replay->turn, std::try_to_lock);
  if (turn) replay->note_launches(count, std::move(call_.kept_weights_), version);
}

}  // namespace hr
