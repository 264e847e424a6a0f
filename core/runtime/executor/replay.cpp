#include "runtime/executor/replay.hpp"

#include <algorithm>

namespace hr {

void Replay::note_launches(int64_t kernels, std::vector<const void*> kept, uint64_t kept_version) {
  kernels_ = kernels;
  kept_ = std::move(kept);
  kept_version_ = kept_version;
  if (calls_to_wait_ > 0) --calls_to_wait_;
}

std::string Replay::obstacle(int64_t moved_bytes, const WeightCache& cache) const {
  // A graph adds two kernels, and they move about this much in the time that one launch takes.
  constexpr int64_t kOwnKernels = 2;
  constexpr int64_t kBytesForALaunch = int64_t{1} << 20;
  if (calls_to_wait_ > 0) return reason_to_wait_;
  if (!graph_ && kernels_ <= kOwnKernels + moved_bytes / kBytesForALaunch) {
    return "it has too few kernels to pay for moving its inputs and results";
  }
  if (version_of(cache, kept_) != kept_version_) return "weights that it keeps packed have changed";
  return "";
}

void Replay::keep(std::unique_ptr<DeviceGraph> graph) {
  graph_ = std::move(graph);
  replays_ = 0;
}

void Replay::note_replay() {
  ++replays_;
  misses_ = 0;
}

void Replay::note_miss() {
  constexpr int kMostMisses = 2;
  if (++misses_ >= kMostMisses) postpone("the memory of its graph has gone to other uses");
}

// A capture costs as much as several calls. So the wait grows while graphs do not repay that.
void Replay::postpone(std::string reason) {
  constexpr int64_t kRepaid = 16;
  constexpr int64_t kLongestWait = 1 << 16;
  last_wait_ = replays_ >= kRepaid ? kFewestDirectCalls : std::min(4 * last_wait_, kLongestWait);
  calls_to_wait_ = last_wait_;
  reason_to_wait_ = std::move(reason);
  misses_ = 0;
  keep(nullptr);
}

uint64_t version_of(const WeightCache& cache, const std::vector<const void*>& weights) {
  uint64_t sum = 0;
  for (const void* resident : weights) sum += cache.version_of(resident);
  return sum;
}

std::shared_ptr<Replay> Replays::find(const std::shared_ptr<const Plan>& plan, uint64_t variant) {
  const std::pair key(plan.get(), variant);
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found != entries_.end() && !found->second.plan.expired()) return found->second.replay;
  std::erase_if(entries_, [](const auto& entry) { return entry.second.plan.expired(); });
  return (entries_[key] = {plan, std::make_shared<Replay>()}).replay;
}

}  // namespace hr
