#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/plan.hpp"
#include "runtime/program.hpp"
#include "runtime/recent_cache.hpp"

namespace hr {

// A program joined to one model's parameters, with the plans for the shapes that it has lately
// seen.
class Executable {
 public:
  // `resident` has the model's parameters and constants on its device, by ValueId.
  Executable(const Graph& graph, Request request, std::vector<Tensor> resident, Device& device);

  const Request& request() const { return request_; }
  const Program& program() const { return *program_; }

  // By ValueId. Null for all but parameters and constants.
  const std::vector<std::byte*>& resident_addresses() const { return addresses_; }

  std::shared_ptr<const Plan> plan_for(const ValueTypes& inputs) const;

 private:
  static constexpr size_t kMostPlans = 128;

  Request request_;
  std::unique_ptr<const Program> program_;
  std::vector<Tensor> resident_;
  std::vector<std::byte*> addresses_;
  mutable RecentCache<ValueTypes, Plan> plans_{kMostPlans};
};

}  // namespace hr
