#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/locks.hpp"
#include "graph/graph.hpp"
#include "kernels/context.hpp"
#include "runtime/executor/executable.hpp"
#include "runtime/executor/queued_calls.hpp"
#include "runtime/executor/recent_cache.hpp"
#include "runtime/executor/replay.hpp"
#include "runtime/executor/weight_lock.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

using Names = std::vector<std::string>;

Names names_of(const NamedValues& values);

// The key of the random numbers that a training step draws.
uint64_t random_key(uint64_t seed, int64_t step);

// Where the names of some weights and those of a model's parameters differ.
struct IncompatibleKeys {
  Names missing;     // Parameters that have no value.
  Names unexpected;  // Values that are for no parameter.

  // Refuses any, as a strict load does.
  void require_none() const;
};

// A graph with its parameters on one device. Any number of threads may use it.
class Model {
 public:
  // Takes over the parameters' data where nothing else holds it, and otherwise copies it.
  Model(Graph graph, Device& device, uint64_t seed, uint64_t seeds_taken = 0,
        Precision precision = Precision::float32);

  const Graph& graph() const { return graph_; }
  Device& device() const { return device_; }
  Precision precision() const { return backend_.precision; }
  uint64_t seed() const { return seed_; }
  uint64_t seeds_taken() const { return seeds_taken_; }

  TensorMap run(const TensorMap& inputs, const Names& outputs, const TensorMap& into) const;
  TensorMap gradients(const TensorMap& inputs, const std::string& of, const Names& wrt,
                      bool training) const;

  TensorMap parameters() const;
  IncompatibleKeys load_parameters(const TensorMap& values, bool strict);
  IncompatibleKeys compare_with_parameters(const Names& names) const;

  // The graph, with one whole version of the weights, on the host, as its parameters' values.
  Graph snapshot() const;

  // The rest is for calls and trainers.

  std::shared_ptr<const Executable> executable(const Request& request) const;
  Backend& backend() const { return backend_; }
  WeightCache& weight_cache() const { return weight_cache_; }
  WeightLock& weight_lock() const { return weight_lock_; }
  QueuedCalls& queued_calls() const { return *queued_calls_; }
  Replays& replays() const { return replays_; }

  // Held by whoever changes the weights, from reading them to writing them. A step that was worked
  // out for other weights could make a running variance negative. Calls do not wait for it.
  std::unique_lock<TurnLock> take_turn_to_change() { return std::unique_lock(change_lock_); }

  // Runs `write` while no call reads the weights. It may change only the parameters `written`.
  void write_weights(std::span<const ValueId> written, FunctionRef<void()> write);

  // load_parameters, for one who has the turn to change.
  void overwrite_parameters(const TensorMap& values);

  // For one user of random numbers, such as a trainer. The first gets the model's own seed, and no
  // two get the same, so none repeats another's dropout masks.
  uint64_t take_seed() const;

  // The key of the noise in a call that does not train. It is another one each time.
  uint64_t next_run_key() const;

  // The one live copy. Write it only in write_weights. Undefined where the graph holds the codes.
  const Tensor& parameter(ValueId id) const { return resident_[id]; }

 private:
  static constexpr size_t kMostExecutables = 32;

  TensorMap copy_resident_parameters() const;

  Graph graph_;
  Device& device_;
  Backend& backend_;
  uint64_t seed_;
  std::vector<Tensor> resident_;  // Parameters and constants, by ValueId.
  mutable WeightLock weight_lock_;
  mutable WeightCache weight_cache_{device_};
  std::shared_ptr<QueuedCalls> queued_calls_ = std::make_shared<QueuedCalls>();
  mutable RecentCache<Request, Executable> executables_{kMostExecutables};
  mutable Replays replays_;
  TurnLock change_lock_;
  mutable std::atomic<uint64_t> seeds_taken_;
  mutable std::atomic<int64_t> runs_ = 0;
};

}  // namespace hr
