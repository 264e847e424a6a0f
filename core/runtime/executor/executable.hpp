#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/compiler/plan.hpp"
#include "runtime/compiler/program.hpp"
#include "runtime/executor/recent_cache.hpp"

namespace hr {

// A request joined to one model's parameters, with the plans for the shapes that it has lately
// seen.
class Executable {
 public:
  // A program, and where its parameters and constants lie.
  struct Linked {
    std::unique_ptr<const Program> program;
    std::vector<Tensor> own_constants;
    std::vector<std::byte*> addresses;  // By ValueId. Null for other values.
  };

  struct Bound {
    std::shared_ptr<const Linked> linked;
    Plan plan;
    mutable std::atomic<int64_t> scratch_bytes = 0;  // What its kernels have been found to need.
  };

  // `resident` has the model's parameters and constants on the back end's device, by ValueId. It
  // and the graph must outlive this.
  Executable(const Graph& graph, Request request, const std::vector<Tensor>& resident,
             Backend& backend);

  const Request& request() const { return request_; }
  const Program& program() const { return *general_->program; }  // Whatever the shapes.
  const Linked& linked() const { return *general_; }
  const NamedValues& inputs() const { return program().inputs; }

  const Graph& graph() const { return graph_; }
  const Tensor& resident(ValueId id) const { return resident_[id]; }

  std::shared_ptr<const Bound> bind(const ValueTypes& inputs) const;

  // For a request that one of this one's cuts has made: a later stage, or a loop's body.
  std::shared_ptr<const Executable> continuation(const Request& request) const;

 private:
  static constexpr size_t kMostPlans = 128;
  static constexpr size_t kMostContinuations = 32;

  std::shared_ptr<const Linked> link(const ValueTypes* types) const;
  std::shared_ptr<const Linked> specialize(const ValueTypes& inputs) const;

  const Graph& graph_;
  Request request_;
  const std::vector<Tensor>& resident_;
  Backend& backend_;
  std::shared_ptr<const Linked> general_;
  mutable RecentCache<ValueTypes, Bound> plans_{kMostPlans};
  mutable RecentCache<Request, Executable> continuations_{kMostContinuations};
};

}  // namespace hr
