// When a plan's launches are worth capturing as a CUDA graph, and the graphs that there are.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "kernels/device_graph.hpp"
#include "kernels/weight_cache.hpp"
#include "runtime/compiler/plan.hpp"

namespace hr {

// What is known of the calls of one plan that queue the same launches. Hold `turn` to use it.
class Replay {
 public:
  // The first call packs weights and finds the size of the workspace. The second shows the steady
  // state.
  static constexpr int kFewestDirectCalls = 2;

  std::mutex turn;

  // After a call that was launched directly, with so many kernels. It read the forms that are kept
  // of these weights, and its graph would too.
  void note_launches(int64_t kernels, std::vector<const void*> kept, uint64_t kept_version);

  // Why the next call, which would move so many bytes in and out, is to be launched directly. Empty
  // if it is to be captured or replayed. Call it while holding the weights.
  std::string obstacle(int64_t moved_bytes, const WeightCache& cache) const;

  DeviceGraph* graph() const { return graph_.get(); }
  void keep(std::unique_ptr<DeviceGraph> graph);
  void note_replay();

  // The graph's memory was not to be had. After a few times in a row, the graph is given up.
  void note_miss();

  // Gives up the graph, or the attempt at one, until more calls have been launched directly.
  void postpone(std::string reason);

 private:
  std::unique_ptr<DeviceGraph> graph_;
  int64_t calls_to_wait_ = kFewestDirectCalls;
  int64_t last_wait_ = kFewestDirectCalls;
  std::string reason_to_wait_ = "its shapes are new";
  int64_t replays_ = 0;  // Of this graph.
  int misses_ = 0;
  int64_t kernels_ = 0;
  std::vector<const void*> kept_;
  uint64_t kept_version_ = 0;
};

// It changes whenever any of the weights does. Call it while holding them.
uint64_t version_of(const WeightCache& cache, const std::vector<const void*>& weights);

// Any number of threads may use it. A plan's entries go some time after the plan.
class Replays {
 public:
  // `variant` tells apart the calls of a plan that queue different launches.
  std::shared_ptr<Replay> find(const std::shared_ptr<const Plan>& plan, uint64_t variant);

 private:
  struct Entry {
    std::weak_ptr<const Plan> plan;
    std::shared_ptr<Replay> replay;
  };

  std::mutex mutex_;
  std::map<std::pair<const Plan*, uint64_t>, Entry> entries_;
};

}  // namespace hr
