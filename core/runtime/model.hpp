#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "kernels/kernels.hpp"
#include "kernels/weight_cache.hpp"
#include "runtime/executable.hpp"
#include "runtime/queued_calls.hpp"
#include "runtime/recent_cache.hpp"
#include "runtime/weight_lock.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

using Names = std::vector<std::string>;

Names names_of(const NamedValues& values);

// The key of the random numbers that a training step draws.
uint64_t random_key(uint64_t seed, int64_t step);

// A graph with its parameters on one device. Any number of threads may use it.
class Model {
 public:
  // Takes over the parameters' data where nothing else holds it, and otherwise copies it.
  Model(Graph graph, Device& device, uint64_t seed);

  const Graph& graph() const { return graph_; }
  Device& device() const { return device_; }
  uint64_t seed() const { return seed_; }

  TensorMap run(const TensorMap& inputs, const Names& outputs, const TensorMap& into) const;
  TensorMap gradients(const TensorMap& inputs, const std::string& of, const Names& wrt,
                      bool training) const;

  TensorMap parameters() const;
  void load_parameters(const TensorMap& values, bool strict);

  // Refuses names that are not exactly the parameters', as a strict load does.
  void require_parameter_names(const Names& names) const;

  // The graph, with one whole version of the weights, on the host, as its parameters' data.
  Graph snapshot() const;

  // The rest is for calls and trainers.

  std::shared_ptr<const Executable> executable(const Request& request) const;
  Kernels& kernels() const { return kernels_; }
  WeightCache& weight_cache() const { return weight_cache_; }
  std::shared_lock<std::shared_mutex> read_weights() const { return weight_lock_.read(); }
  std::unique_lock<std::shared_mutex> write_weights();
  QueuedCalls& queued_calls() const { return *queued_calls_; }

  // Held by whoever changes the weights, from reading them to writing them. A step that was worked
  // out for other weights could make a running variance negative. Calls do not wait for it.
  std::unique_lock<std::shared_mutex> take_turn_to_change() { return change_lock_.write(); }

  // The one live copy. Write it only under write_weights.
  const Tensor& parameter(ValueId id) const { return resident_[id]; }

 private:
  static constexpr size_t kMostExecutables = 32;

  Graph graph_;
  Device& device_;
  Kernels& kernels_;
  uint64_t seed_;
  std::vector<Tensor> resident_;  // Parameters and constants, by ValueId.
  mutable WeightLock weight_lock_;
  mutable WeightCache weight_cache_{device_};
  std::shared_ptr<QueuedCalls> queued_calls_ = std::make_shared<QueuedCalls>();
  mutable RecentCache<Request, Executable> executables_{kMostExecutables};
  WeightLock change_lock_;
};

}  // namespace hr
